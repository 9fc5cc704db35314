#include "runner/ledger.h"

#include <algorithm>
#include <bit>

namespace abic {
namespace {

constexpr std::size_t OPEN_RUNS_PER_RANK = 8;
constexpr std::size_t RECORD_NUMBERS_PER_RUN = 1 << 18;
// Fewer samples than this cannot be trusted to tell their own standard error.
constexpr std::int64_t SAMPLES_BEFORE_STOPPING = 500;

std::int64_t power_of_two_within(double limit) {
  return static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(std::max(1., limit))));
}

// Precision is tested at the block counts that have at most five significant bits, which are 3 to
// 6% apart.
std::int64_t test_spacing(std::int64_t blocks) {
  return power_of_two_within(static_cast<double>(blocks) / 16);
}

// Long enough that the root gets about a thousand results a second at most, and short enough that
// an interruption loses little.
double seconds_per_run(std::size_t ranks) {
  return std::max(0.1, 1e-3 * static_cast<double>(ranks));
}

}  // namespace

bool meets_goal(const Experiment& experiment, const RunGoal& goal, const RunState& state) {
  if (state.samples >= goal.samples) return true;
  const std::int64_t blocks = state.tree.blocks();
  return goal.precision > 0 && state.samples == blocks * experiment.block_size() &&
         state.samples >= SAMPLES_BEFORE_STOPPING && blocks % test_spacing(blocks) == 0 &&
         experiment.relative_error(state.total(), state.samples) <= goal.precision;
}

Ledger::Ledger(const Experiment& experiment, const RunGoal& goal, int ranks, RunState& state,
               RunListener& listener)
    : experiment_(experiment),
      goal_(goal),
      state_(state),
      listener_(listener),
      next_block_(state.tree.blocks()),
      seconds_per_block_(ranks) {
  state_.partial.assign(experiment.tally_size(), 0);
  state_.samples = next_block_ * experiment.block_size();
  complete_ = meets_goal(experiment_, goal_, state_);
}

std::int64_t Ledger::run_length(int rank) const {
  if (seconds_per_block_[rank] == 0) return 1;
  const std::size_t ranks = seconds_per_block_.size();
  const std::int64_t left = goal_.samples / experiment_.block_size() - next_block_;
  // Runs shrink near the end, so that the ranks finish together.
  double limit = std::min(seconds_per_run(ranks) / seconds_per_block_[rank],
                          static_cast<double>(left) / (4 * static_cast<double>(ranks)));
  if (const std::size_t numbers = experiment_.record_size() * experiment_.block_size()) {
    limit = std::min(limit, RECORD_NUMBERS_PER_RUN / static_cast<double>(numbers));
  }
  std::int64_t length = power_of_two_within(limit);
  if (goal_.precision > 0) length = std::min(length, test_spacing(next_block_));
  while (next_block_ % length != 0) length /= 2;
  return length;
}

std::optional<Run> Ledger::deal(int rank) {
  const std::int64_t left = goal_.samples - next_block_ * experiment_.block_size();
  if (complete_ || left <= 0 || open_runs_ >= OPEN_RUNS_PER_RANK * seconds_per_block_.size()) {
    return std::nullopt;
  }
  Run run;
  run.first_block = next_block_;
  run.blocks = run_length(rank);
  run.samples = std::min(left, run.blocks * experiment_.block_size());
  next_block_ += run.blocks;
  ++open_runs_;
  return run;
}

void Ledger::accept(int rank, Run run) {
  seconds_per_block_[rank] = std::max(1e-9, run.seconds / static_cast<double>(run.blocks));
  const std::int64_t first_block = run.first_block;
  waiting_.emplace(first_block, std::move(run));
  while (!complete_ && waiting_.contains(state_.tree.blocks())) {
    extend_prefix(std::move(waiting_.extract(state_.tree.blocks()).mapped()));
  }
}

void Ledger::extend_prefix(Run run) {
  const std::size_t block_numbers = experiment_.record_size() * experiment_.block_size();
  const std::span<const double> records = run.records;
  for (std::size_t done = 0; done < records.size(); done += block_numbers) {
    listener_.keep(records.subspan(done, std::min(block_numbers, records.size() - done)));
  }
  if (run.samples < experiment_.block_size()) {
    state_.partial = std::move(run.tally);
  } else {
    state_.tree.append(run.blocks, std::move(run.tally));
  }
  state_.samples += run.samples;
  --open_runs_;
  complete_ = meets_goal(experiment_, goal_, state_);
  if (!complete_) listener_.advanced(state_);
}

}  // namespace abic
