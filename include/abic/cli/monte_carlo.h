#pragma once

// The options that `study` and `closure` share.

#include "abic/api/monte_carlo.h"
#include "abic/cli/command.h"

namespace abic::cli {

// The command's own options, and then the shared ones.
std::vector<Option> monte_carlo_options(std::vector<Option> own);

struct RunRequest {
  // With the keys that options replace. Only the root has it.
  io::JobValue job;
  api::RunOptions options;
};

// Every rank calls this first. With an output, signals save the run from now on.
RunRequest begin_run(const Arguments& arguments, const runner::Ranks& ranks);

// It prints nothing on the ranks that have no estimate.
void print_estimate(const Arguments& arguments,
                    const std::optional<runner::CostEstimate>& estimate);
// It prints nothing without --timing.
void print_timing(const runner::RunReport& report);

}  // namespace abic::cli
