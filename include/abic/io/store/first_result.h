#pragma once

// What a second stage needs of the results of `average`.

#include "abic/average/first_results.h"
#include "abic/io/base/job_value.h"

namespace abic::io {

// From the name of a results file, or from a table with the keys of the results.
average::FirstResult read_first_result(const JobValue& value);

}  // namespace abic::io
