#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "abic/adjust/results.h"
#include "abic/api/context.h"
#include "abic/io/base/document.h"
#include "abic/io/base/job_value.h"
#include "abic/io/store/input_files.h"

namespace abic::api {

struct AdjustOutputs {
  // The results file.
  std::optional<Output> file = {};
  // The folder for the CSV tables.
  std::optional<Output> tables = {};
  // What the results file records as the job, in place of the job's own source_text().
  std::optional<std::string> job_text = {};
};

struct AdjustResult {
  // The keys of the JSON.
  io::Document document;
  adjust::Results results;
  // The job as the results file records it, and the files that saving must never replace.
  std::string job_text;
  std::vector<std::filesystem::path> inputs;
  io::InputFiles input_files;
  // g, which the results file keeps for export. It is empty unless the parameters are reactions.
  Matrix target_sensitivity;
};

// Runs on the root alone. The job's "problem" is a path, "synthetic", a table of arrays, or an
// object of the type io::SharedProblem.
AdjustResult adjust(const io::JobValue& job, const AdjustOutputs& outputs, const Context& context);

// Writes what adjust() would have written. In a large problem this first computes the parameters'
// sds, which stay in the result and can make a note's count exact.
void save(AdjustResult& result, const AdjustOutputs& outputs, const Context& context = {});

// The members that only the results file has: the parameters, and the input files with their
// checksums. It too may compute the sds.
io::Document stored_members(AdjustResult& result, const Context& context = {});

}  // namespace abic::api
