#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "abic/api/context.h"
#include "abic/io/base/document.h"
#include "abic/io/base/job_value.h"
#include "abic/nuclear/import.h"

namespace abic::api {

struct ImportedProblem {
  // Its `problem` may stand, as a JobValue::Object, where a job names a problem file.
  nuclear::ImportResults results;
  // Made once, since that visits and checks all of M.
  io::Document document;
  // The job as TOML.
  std::string job;
  // The files that were read, which no output may replace.
  std::vector<std::filesystem::path> inputs;
};

// Makes a problem of the files or arrays that an import job lists. docs/import.md has its keys.
ImportedProblem import_problem(const io::JobValue& job, const std::optional<Output>& output = {},
                               const Context& context = {});

// Writes the problem file.
void save(const ImportedProblem& imported, const Output& output);

}  // namespace abic::api
