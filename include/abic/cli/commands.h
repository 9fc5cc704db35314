// Each command is defined in the source file of its name.
#pragma once

#include "abic/cli/command.h"

namespace abic::cli {

Command study_command();
Command adjust_command();
Command average_command();
Command closure_command();
Command import_command();
Command export_command();
Command inspect_command();
Command synth_command();
Command report_command();

inline std::vector<Command> all_commands() {
  return {study_command(),   adjust_command(), average_command(),
          closure_command(), import_command(), export_command(),
          inspect_command(), synth_command(),  report_command()};
}

}  // namespace abic::cli
