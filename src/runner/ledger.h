#pragma once

#include <map>
#include <optional>
#include <vector>

#include "abic/runner/runner.h"
#include "runner/run.h"

namespace abic {

// The root's books: which run to deal next, and the finished prefix. It sends no messages.
class Ledger {
 public:
  Ledger(const Experiment& experiment, const RunGoal& goal, int ranks, RunState& state,
         RunListener& listener);

  // A run of a length that suits this rank's speed. Nothing if all are dealt, or if too many are
  // waiting for an earlier one.
  std::optional<Run> deal(int rank);
  void accept(int rank, Run run);
  bool is_complete() const { return complete_; }

 private:
  std::int64_t run_length(int rank) const;
  void extend_prefix(Run run);

  const Experiment& experiment_;
  RunGoal goal_;
  RunState& state_;
  RunListener& listener_;
  std::int64_t next_block_ = 0;
  // Runs that are dealt but not yet in the prefix.
  std::size_t open_runs_ = 0;
  std::map<std::int64_t, Run> waiting_;
  // For each rank; zero until it has finished a run.
  std::vector<double> seconds_per_block_;
  bool complete_ = false;
};

}  // namespace abic
