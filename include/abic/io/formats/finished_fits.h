// A table of fits that another program made, with one fit to a row.
#pragma once

#include <string>
#include <vector>

#include "abic/average/finished_fits.h"
#include "abic/io/base/job_value.h"

namespace abic::io {

// From a file's name or a table of columns. The columns that go unused are named in `notes`.
average::FinishedFits read_finished_fits(const JobValue& source, std::vector<std::string>& notes);

}  // namespace abic::io
