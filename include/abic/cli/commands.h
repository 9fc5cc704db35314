// Each command is defined in the source file of its name.
#pragma once

#include "abic/cli/command.h"

namespace abic {

inline std::vector<Command> all_commands() {
  return {};
}

}  // namespace abic
