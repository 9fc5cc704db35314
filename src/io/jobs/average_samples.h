// The keys `data` and `series` of an averaging job, where it gives samples.
#pragma once

#include <set>

#include "abic/average/data.h"
#include "abic/io/jobs/average_data.h"

namespace abic::io {

// The series that are `wanted`. With none wanted, there must be just one.
std::vector<average::Series> read_series(const JobValue& job, const std::set<std::string>& wanted,
                                         const average::Constants& constants, ReadingLog& log);

}  // namespace abic::io
