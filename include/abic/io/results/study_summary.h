#pragma once

#include <string>

#include "abic/io/base/document.h"

namespace abic::io {

// The tables that `study` prints.
std::string study_summary(const View& results);

}  // namespace abic::io
