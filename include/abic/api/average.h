#pragma once

#include <filesystem>
#include <optional>
#include <vector>

#include "abic/api/context.h"
#include "abic/io/base/document.h"
#include "abic/io/base/job_value.h"

namespace abic::api {

struct AverageResult {
  // All that the JSON and the results file hold.
  io::Document document;
  // The files that were read, which saving never replaces.
  std::vector<std::filesystem::path> inputs;
};

// Whether the caller may pass the result to save(). If not, and there is no output, the work that
// only a file shows is left out: the functions on the default grid.
enum class SavedLater : bool { never, perhaps };

// Fits all of the job's candidates and averages them. Every rank calls it, and the root gets the
// result.
AverageResult average(io::JobValue job, const std::optional<Output>& output = {},
                      const Context& context = {}, SavedLater saved_later = SavedLater::perhaps);

// Writes the file that average() would have written to `output`.
void save(const AverageResult& result, const Output& output);

}  // namespace abic::api
