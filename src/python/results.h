// The api's kinds of result, and stored files, in the one form that Python holds.
#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "abic/api/context.h"
#include "abic/api/monte_carlo.h"
#include "abic/core/version.h"
#include "abic/io/base/document.h"
#include "abic/io/base/job_value.h"

namespace abic::python {

// It never changes, so NumPy arrays may look into it.
using SharedNode = std::shared_ptr<const io::Node>;

struct Result {
  // "adjust", "study", "average", "closure", "import" or "export".
  std::string command;
  SharedNode document;
  std::string job_text;
  // The files that were read, which no output may replace.
  std::vector<std::filesystem::path> inputs = {};
  // Of the release that computed it.
  std::string version = std::string(program_version());
  bool is_finished = true;
  // Empty for an export, and for a result that was loaded from a file.
  std::function<void(const api::Output&, const api::Context&)> save = {};
  // Members of the results file that take time to compute, if there are any.
  std::function<io::Document(const api::Context&)> compute_rest = {};
  // What stands for an imported problem in a job.
  std::optional<io::JobValue::Object> problem = {};
};

// Every rank calls it, and the root gets the result. All commands take the options' output.
std::optional<Result> run_command(const std::string& command, const io::JobValue& job,
                                  const api::RunOptions& options, const api::Context& context);

// Of a results file or a problem file.
Result load(const std::filesystem::path& path);

// Saves a result that is stored already, as a copy of its file.
void save_copy(const std::string& command, const std::filesystem::path& file,
               const api::Output& output, std::vector<std::filesystem::path> inputs);

// What the command prints.
std::string summary_of(const std::string& command, const io::View& document);

}  // namespace abic::python
