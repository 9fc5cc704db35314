// Each command is defined in the source file of its name.
#pragma once

#include "abic/cli/command.h"

namespace abic {

Command average_command();
Command closure_command();

inline std::vector<Command> all_commands() {
  return {average_command(), closure_command()};
}

}  // namespace abic
