// Each command is defined in the source file of its name.
#pragma once

#include "abic/cli/command.h"

namespace abic {

Command study_command();
Command average_command();
Command closure_command();
Command synth_command();

inline std::vector<Command> all_commands() {
  return {study_command(), average_command(), closure_command(), synth_command()};
}

}  // namespace abic
