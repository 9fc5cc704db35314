#pragma once

#include <string>
#include <vector>

#include "abic/cli/arguments.h"
#include "abic/runner/ranks.h"

namespace abic::cli {

enum class ExitStatus : int { done = 0, failed = 1, bad_input = 2, stopped_early = 75 };

struct Option {
  std::string name;
  // What its value is called in the help; empty for a switch.
  std::string value;
  std::string help;
};

inline const Option JSON_OPTION = {"json", "", "print one JSON object in place of the tables"};
inline const Option OVERWRITE_OPTION = {"overwrite", "", "replace the output whatever it holds"};

struct Command {
  std::string name;
  std::string summary;
  // What the one argument that is not an option is called, as "JOB" or "[JOB]"; or empty.
  std::string operand;
  std::vector<Option> options;
  std::string example;
  // One of these is set. The first runs on the root alone, and the second on every rank.
  void (*run_alone)(const Arguments&) = nullptr;
  ExitStatus (*run_on_ranks)(const Arguments&, const runner::Ranks&) = nullptr;
};

// The whole program, given the words after its name.
ExitStatus run_program(const std::vector<std::string>& words);

}  // namespace abic::cli
