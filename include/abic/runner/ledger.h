#pragma once

#include <map>
#include <optional>
#include <vector>

#include "abic/runner/run.h"
#include "abic/runner/runner.h"

namespace abic {

// The root's books: which run to deal next, and the finished prefix. It sends no messages.
class Ledger {
 public:
  // A worker holds its next runs before it needs them, because the root answers only between
  // blocks.
  static constexpr int RUNS_IN_HAND = 3;
  // The window: runs that are dealt but not yet in the prefix. The root may hold a tally for each.
  static constexpr int OPEN_RUNS_PER_RANK = 8;

  Ledger(const Experiment& experiment, const RunGoal& goal, int ranks, RunState& state,
         RunListener& listener);

  // A run of a length that suits this rank's speed. Nothing if all are dealt, or if too many are
  // waiting for an earlier one.
  std::optional<Run> deal(int rank);
  void accept(int rank, Run run);
  // What the root's last merges took, messages and all. Dearer ones make for longer runs.
  void note_merges(std::int64_t runs, double seconds);
  bool is_complete() const { return complete_; }

 private:
  bool has_room() const;
  double seconds_per_round() const;
  std::int64_t run_length(int rank) const;
  void extend_prefix(Run run);

  const Experiment& experiment_;
  RunGoal goal_;
  RunState& state_;
  RunListener& listener_;
  std::int64_t next_block_ = 0;
  std::size_t open_runs_ = 0;
  std::map<std::int64_t, Run> waiting_;
  // For each rank; zero until it has finished a run.
  std::vector<double> seconds_per_block_;
  // A moving average.
  double seconds_per_merge_ = 0;
  bool complete_ = false;
};

}  // namespace abic
