// The key `data` of an averaging job, where it gives samples.
#pragma once

#include <set>

#include "abic/average/data.h"
#include "abic/io/jobs/average_data.h"

namespace abic::io {

// The series that are `wanted`. With none wanted, there must be just one.
std::vector<average::Series> read_series(const JobValue& data, const std::set<std::string>& wanted,
                                         ReadingLog& log);

}  // namespace abic::io
