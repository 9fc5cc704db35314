#pragma once

// What `study` and `closure` share: their options, and what a run leaves.

#include <optional>

#include "abic/api/context.h"
#include "abic/io/store/run_file.h"
#include "abic/runner/report.h"

namespace abic::api {

struct RunOptions {
  // It gets checkpoints and the results. A run goes on from what it holds.
  std::optional<Output> output;
  // By default 60, or more where that keeps their cost under 1%.
  std::optional<double> checkpoint_seconds = {};
  bool reports_timing = false;
  // For a study: whether the output gets every sample and its fits.
  bool keeps_samples = false;
  // What the output records as the job, in place of the job's own source_text().
  std::optional<std::string> job_text = {};
};

// A finished run, with all that it takes to store it so that it can be extended.
struct FinishedRun {
  runner::RunReport report;
  io::RunLayout layout;
  runner::RunState state;
  // The files that it read, which saving it must not replace.
  std::vector<std::filesystem::path> inputs;
  // Its output, if that holds kept samples.
  std::optional<std::filesystem::path> kept_in;
};

}  // namespace abic::api
