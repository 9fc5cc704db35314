#pragma once

#include "abic/io/base/json.h"

namespace abic::cli {

// `results` is what adjustment_json gives.
void print_adjustment(const io::Json& results);

}  // namespace abic::cli
