#pragma once

#include <string>

#include "abic/io/base/document.h"

namespace abic::io {

// The results of `average` for people: the averages, the heaviest candidates, the failed ones, the
// functions on the job's grid, and the notes.
std::string average_summary(const View& results);

}  // namespace abic::io
