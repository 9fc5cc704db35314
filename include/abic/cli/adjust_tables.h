#pragma once

#include "abic/io/json.h"

namespace abic {

// `results` is what adjustment_json gives.
void print_adjustment(const Json& results);

}  // namespace abic
