// What `study` and `closure` share: their options, checkpoints, progress and dry runs.
#pragma once

#include <functional>

#include "abic/cli/command.h"
#include "abic/io/json.h"
#include "abic/io/run_file.h"

namespace abic {

// --samples, --seed, --output, --overwrite, --checkpoint-seconds, --dry-run, --timing and --json,
// after the command's own.
std::vector<Option> monte_carlo_options(std::vector<Option> own);

// Call this first. With an output, it lets signals save the run from now on.
void prepare_for_signals(const Arguments& arguments);

// Replaces the job's values by those of --samples and --seed.
void apply_sampling_options(const Arguments& arguments, RunGoal& goal, std::uint64_t& seed);

// Only the root's copy is used.
struct MonteCarloRun {
  RunGoal goal;
  RunIdentity identity;
  std::vector<RecordField> kept_fields;
  std::vector<std::filesystem::path> inputs;
  std::string job_text;

  // The results of these samples. "samples" and "resumed_from" are put before them.
  std::function<Json(const Tally&, std::int64_t samples)> summarise;
  // Adds to the results file what the JSON does not hold. Optional.
  std::function<void(const Hdf5Group&, const Tally&)> write_details;
  std::function<void(const Json&)> print_tables;

  RunLayout layout(const Experiment& experiment) const;
};

// Every rank calls this.
ExitStatus run_monte_carlo(const Arguments& arguments, const Ranks& ranks, Experiment& experiment,
                           const MonteCarloRun& run);

// Prints what the run would cost, from a short pilot.
void print_dry_run(const Arguments& arguments, Experiment& experiment, const MonteCarloRun& run);

}  // namespace abic
