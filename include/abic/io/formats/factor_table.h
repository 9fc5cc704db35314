// Factors as a CSV table, which export writes and a user may edit. docs/export.md has its columns.
#pragma once

#include <string>

#include "abic/io/base/job_value.h"
#include "abic/nuclear/adjusted_data.h"

namespace abic::io {

// From a file's name, or from a job's own table of columns.
nuclear::Factors read_factors(const JobValue& source);

std::string factors_csv(const nuclear::AdjustedData& data);

}  // namespace abic::io
