#pragma once

#include "abic/io/json.h"

namespace abic {

void print_study_tables(const Json& results);

}  // namespace abic
