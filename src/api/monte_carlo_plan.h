#pragma once

// The part of `study` and `closure` that knows neither: resuming, checkpoints and dry runs.

#include <functional>

#include "abic/api/monte_carlo.h"

namespace abic::api {

// Only the root's copy is used.
struct MonteCarloPlan {
  std::string command;
  RunOptions options;
  runner::RunGoal goal = {};
  io::RunIdentity identity = {};
  std::vector<io::RecordField> kept_fields = {};
  std::vector<std::filesystem::path> inputs = {};
  std::string job_text = {};
  // What setting up had to say, which joins the run's notes.
  std::vector<std::string> notes = {};
  // The results of so many samples, for the output.
  std::function<io::Document(const runner::Tally&, std::int64_t samples)> describe = {};

  io::RunLayout layout(const runner::Workload& workload) const;
  io::OutputRequest request() const;
};

// Every rank calls these two, within Context::run, and the root gets the answer.
std::optional<FinishedRun> run_monte_carlo(runner::Workload& workload, const MonteCarloPlan& plan,
                                           const Context& context);
std::optional<runner::CostEstimate> estimate_cost(runner::Workload& workload,
                                                  const MonteCarloPlan& plan,
                                                  const Context& context);

// `results` are those of the command, without the run's report.
void save_run(const FinishedRun& run, const std::string& command, io::Document results,
              const Output& output);

}  // namespace abic::api
