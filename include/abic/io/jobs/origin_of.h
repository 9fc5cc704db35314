#pragma once

#include "abic/core/origin.h"
#include "abic/io/base/job_value.h"

namespace abic::io {

// Where the job states a table, and those of `keys` that the table has.
Origin origin_of(const JobValue& table, const std::vector<std::string_view>& keys);

}  // namespace abic::io
