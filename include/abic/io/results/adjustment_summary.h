#pragma once

#include <string>

#include "abic/io/base/document.h"

namespace abic::io {

// The tables that `adjust` prints, from the keys of its JSON.
std::string adjustment_summary(const View& document);

}  // namespace abic::io
