#pragma once

#include "abic/io/base/json.h"

namespace abic::cli {

void print_study_tables(const io::Json& results);

}  // namespace abic::cli
