// Makes a problem of the files that an import job lists. docs/import.md has its keys.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "abic/covariance/problem.h"
#include "abic/io/toml.h"
#include "abic/nuclear/matching.h"

namespace abic {

struct Import {
  Problem problem;
  // Their systems count through the experiments and then the targets.
  std::vector<UncoveredReaction> uncovered;
  // What the user should know.
  std::vector<std::string> notes;
  // Every file that was read.
  std::vector<std::filesystem::path> inputs;
};

Import import_problem(const TomlValue& job);

}  // namespace abic
