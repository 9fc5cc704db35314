// Makes a problem of the files that an import job lists. docs/import.md has its keys.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "abic/covariance/problem.h"
#include "abic/io/base/job_value.h"
#include "abic/nuclear/matching.h"

namespace abic::io {

struct Import {
  covariance::Problem problem;
  // Their systems count through the experiments and then the targets.
  std::vector<nuclear::UncoveredReaction> uncovered;
  // What the user should know.
  std::vector<std::string> notes;
  // Every file that was read.
  std::vector<std::filesystem::path> inputs;
};

Import import_problem(const JobValue& job);

}  // namespace abic::io
