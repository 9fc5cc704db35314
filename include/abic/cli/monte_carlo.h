// What `study` and `closure` share: their options, checkpoints, progress and dry runs.
#pragma once

#include <functional>

#include "abic/cli/command.h"
#include "abic/io/base/json.h"
#include "abic/io/store/run_file.h"

namespace abic::cli {

// --samples, --seed, --output, --overwrite, --checkpoint-seconds, --dry-run, --timing and --json,
// after the command's own.
std::vector<Option> monte_carlo_options(std::vector<Option> own);

// Call this first. With an output, it lets signals save the run from now on.
void prepare_for_signals(const Arguments& arguments);

// Replaces the job's values by those of --samples and --seed.
void apply_sampling_options(const Arguments& arguments, runner::RunGoal& goal, std::uint64_t& seed);

// Only the root's copy is used.
struct MonteCarloRun {
  runner::RunGoal goal;
  io::RunIdentity identity;
  std::vector<io::RecordField> kept_fields;
  std::vector<std::filesystem::path> inputs;
  std::string job_text;

  // The results of these samples. "samples" and "resumed_from" are put before them.
  std::function<io::Json(const runner::Tally&, std::int64_t samples)> summarise;
  // Adds to the results file what the JSON does not hold. Optional.
  std::function<void(const io::Hdf5Group&, const runner::Tally&)> write_details;
  std::function<void(const io::Json&)> print_tables;

  io::RunLayout layout(const runner::Workload& workload) const;
};

// Every rank calls this.
ExitStatus run_monte_carlo(const Arguments& arguments, const runner::Ranks& ranks,
                           runner::Workload& workload, const MonteCarloRun& run);

// Prints what the run would cost, from a short pilot.
void print_dry_run(const Arguments& arguments, runner::Workload& workload,
                   const MonteCarloRun& run);

}  // namespace abic::cli
