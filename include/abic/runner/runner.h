// Runs a workload's blocks on all ranks. The result has the same bits for any number of ranks,
// and after any number of interruptions.
#pragma once

#include <cstdint>
#include <span>

#include "abic/runner/ranks.h"
#include "abic/runner/tally_tree.h"
#include "abic/runner/workload.h"

namespace abic::runner {

// The finished prefix of a run.
struct RunState {
  TallyTree tree;
  // Beyond the tree's blocks there may be a partial one. It stays apart, and an extended run does
  // it again in full.
  Tally partial;
  std::int64_t samples = 0;

  Tally total() const { return tree.total(partial); }
};

// Where the root's results go as the run advances.
class RunListener {
 public:
  virtual ~RunListener() = default;

  // The records of the next block, as run_block filled them.
  virtual void keep(std::span<const double> /*records*/) {}
  // The root took this long to receive and merge some runs of other ranks, and to deal new ones.
  virtual void merged(std::int64_t /*runs*/, double /*seconds*/) {}
  // The prefix has grown. This is the moment for a checkpoint or a progress line.
  virtual void advanced(const RunState& /*state*/) {}
  // A stop or an error ends the run early, and this is the last chance to save it.
  virtual void interrupted(const RunState& /*state*/) {}
};

struct RunGoal {
  std::int64_t samples = 0;
  // If positive, stop sooner, once Workload::relative_error is this small.
  double precision = 0;
  // But not before this. Fewer samples cannot be trusted to tell their own standard error.
  std::int64_t fewest_samples = 500;
};

// Every rank calls this. Only the root uses `goal`, `state` and `listener`; `state` is empty or an
// earlier run's. An error on any rank is thrown on all, and so is Interrupted.
void run_blocks(const Ranks& ranks, Workload& workload, const RunGoal& goal, RunState& state,
                RunListener& listener);

// The same, for a rank that is not the root.
void work_on_blocks(const Ranks& ranks, Workload& workload);

// Whether a run in this state has nothing left to do.
bool meets_goal(const Workload& workload, const RunGoal& goal, const RunState& state);

}  // namespace abic::runner
