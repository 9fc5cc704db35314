// The data of an averaging job, in the forms that docs/averaging.md lists.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "abic/average/data.h"
#include "abic/average/input_spec.h"
#include "abic/average/spec.h"
#include "abic/io/base/job_value.h"

namespace abic::io {

// What the root learns as it reads, beside the job itself.
struct ReadingLog {
  std::vector<std::filesystem::path> files;
  std::vector<std::string> notes;

  // Adds the file that the value names, unless it holds arrays instead.
  void add_file(const JobValue& value);
  // The job's own file and all that it named, as absolute paths, since the working folder may
  // change before a result is saved.
  std::vector<std::filesystem::path> inputs_of(const JobValue& job) const;
};

// From the job's keys `bin` and `autocorrelation`, for a single replica.
average::Chain read_chain(const JobValue& job);

// From the job's keys `data`, `bin` and `autocorrelation`. The analysis says which series and
// columns are needed. What a table of points says of other errors than its means' goes to `inputs`.
average::Data read_data(const JobValue& job, const average::AnalysisSpec& analysis,
                        average::InputSpec& inputs, ReadingLog& log);

// A number, a list, or a table with `from`, `to` and, unless the steps are one, `points`.
Vector read_axis(const JobValue& axis, Index most);

}  // namespace abic::io
