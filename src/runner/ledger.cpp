#include "abic/runner/ledger.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace abic {
namespace {

// Records wait for the prefix too: 2 MiB a run, and 1 GiB in all.
constexpr double RECORD_NUMBERS_PER_RUN = 1 << 18;
constexpr double OPEN_RECORD_NUMBERS = 1 << 27;

std::int64_t power_of_two_within(double limit) {
  return static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(std::max(1., limit))));
}

// Precision is tested at the block counts that have at most five significant bits, which are 3 to
// 6% apart.
std::int64_t test_spacing(std::int64_t blocks) {
  return power_of_two_within(static_cast<double>(blocks) / 16);
}

}  // namespace

bool meets_goal(const Experiment& experiment, const RunGoal& goal, const RunState& state) {
  if (state.samples >= goal.samples) return true;
  const std::int64_t blocks = state.tree.blocks();
  return goal.precision > 0 && state.samples == blocks * experiment.block_size() &&
         state.samples >= goal.fewest_samples && blocks % test_spacing(blocks) == 0 &&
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

bool Ledger::has_room() const {
  const std::int64_t open_samples = next_block_ * experiment_.block_size() - state_.samples;
  return open_runs_ < OPEN_RUNS_PER_RANK * seconds_per_block_.size() &&
         static_cast<double>(open_samples * experiment_.record_size()) < OPEN_RECORD_NUMBERS;
}

void Ledger::note_merges(std::int64_t runs, double seconds) {
  const auto count = static_cast<double>(runs);
  seconds_per_merge_ = std::lerp(seconds / count, seconds_per_merge_, std::pow(0.99, count));
}

// A high estimate of the root's time for one run of every rank.
double Ledger::seconds_per_round() const {
  const double in_memory = 10e-6 + 5e-9 * static_cast<double>(experiment_.tally_size());
  return static_cast<double>(seconds_per_block_.size()) *
         std::max(in_memory, 2 * seconds_per_merge_);
}

std::int64_t Ledger::run_length(int rank) const {
  const std::int64_t left = goal_.samples / experiment_.block_size() - next_block_;
  const double block_seconds = seconds_per_block_[rank];
  if (block_seconds == 0) return 1;
  const auto ranks = static_cast<double>(seconds_per_block_.size());
  const double round = seconds_per_round();
  // Long enough to leave the root mostly free, and short enough that an interruption loses little.
  const double longest = std::clamp(30 * round, 0.1, 10.0) / block_seconds;
  // Runs shrink near the end, so that the ranks finish together, but not so far as to swamp the
  // root.
  const double last = std::max(static_cast<double>(left) / (4 * ranks), round / block_seconds);
  double limit = std::min({longest, last, static_cast<double>(left)});
  if (const std::size_t numbers = experiment_.record_size() * experiment_.block_size()) {
    const double share = OPEN_RECORD_NUMBERS / (OPEN_RUNS_PER_RANK * ranks);
    limit = std::min(limit, std::min(RECORD_NUMBERS_PER_RUN, share) / static_cast<double>(numbers));
  }
  std::int64_t length = power_of_two_within(limit);
  if (goal_.precision > 0) length = std::min(length, test_spacing(next_block_));
  while (next_block_ % length != 0) length /= 2;
  return length;
}

std::optional<Run> Ledger::deal(int rank) {
  const std::int64_t left = goal_.samples - next_block_ * experiment_.block_size();
  if (complete_ || left <= 0 || !has_room()) return std::nullopt;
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
}

}  // namespace abic
