#pragma once

#include <string>
#include <vector>

#include "abic/api/context.h"
#include "abic/cli/arguments.h"

namespace abic::cli {

enum class ExitStatus : int { done = 0, failed = 1, bad_input = 2, stopped_early = 75 };

struct Option {
  std::string name;
  // What its value is called in the help; empty for a switch. One that ends in "..." takes
  // any number of words.
  std::string value;
  std::string help;
};

inline const Option JSON_OPTION = {"json", "", "print one JSON object in place of the tables"};
inline const Option SET_OPTION = {"set", "KEY=VALUE",
                                  "replace any key of the job; repeat it for more"};
inline const Option OVERWRITE_OPTION = {"overwrite", "", "replace the output whatever it holds"};

struct Command {
  std::string name;
  std::string summary;
  // What the one argument that is not an option is called, as "JOB" or "[JOB]"; or empty.
  std::string operand;
  std::vector<Option> options;
  std::string example;
  void (*run)(const Arguments&, const api::Context&) = nullptr;
  // Whether every rank runs it. If not, the root runs it as if it were alone.
  bool uses_ranks = false;
};

// The whole program, given the words after its name.
ExitStatus run_program(const std::vector<std::string>& words);

}  // namespace abic::cli
