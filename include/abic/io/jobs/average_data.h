// The data of an averaging job, in the forms that docs/averaging.md lists.
#pragma once

#include <filesystem>
#include <set>

#include "abic/average/finished_fits.h"
#include "abic/io/base/job_value.h"

namespace abic::io {

// What the root learns as it reads, beside the job itself.
struct ReadingLog {
  std::vector<std::filesystem::path> files;
  std::vector<std::string> notes;
};

// From the job's keys `data` and `bin`. It takes the series that are `wanted`; with none wanted,
// there must be just one.
average::Observations read_observations(const JobValue& job, const std::set<std::string>& wanted,
                                        ReadingLog& log);

// A number, a list, or a table with `from`, `to` and, unless the steps are one, `points`.
Vector read_axis(const JobValue& axis, Index most);
// A table of fits that another program made.
average::FinishedFits read_finished_fits(const std::filesystem::path& path, ReadingLog& log);

// The samples under each tag of a gvar dataset file, one to a row, in the file's order.
using TaggedSamples = std::vector<std::pair<std::string, Matrix>>;
// Nothing if the file is a table.
std::optional<TaggedSamples> read_gvar_dataset(const std::filesystem::path& path);

}  // namespace abic::io
