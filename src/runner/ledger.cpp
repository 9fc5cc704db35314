#include "abic/runner/ledger.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace abic::runner {
namespace {

// Records wait for the prefix too: 2 MiB a chunk, and 1 GiB in all.
constexpr double RECORD_NUMBERS_PER_CHUNK = 1 << 18;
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

bool meets_goal(const Workload& workload, const RunGoal& goal, const RunState& state) {
  if (state.samples >= goal.samples) return true;
  const std::int64_t blocks = state.tree.blocks();
  return goal.precision > 0 && state.samples == blocks * workload.block_size() &&
         state.samples >= goal.fewest_samples && blocks % test_spacing(blocks) == 0 &&
         workload.relative_error(state.total(), state.samples) <= goal.precision;
}

Ledger::Ledger(const Workload& workload, const RunGoal& goal, int ranks, RunState& state,
               RunListener& listener)
    : workload_(workload),
      goal_(goal),
      state_(state),
      listener_(listener),
      next_block_(state.tree.blocks()),
      seconds_per_block_(ranks) {
  state_.partial.assign(workload.tally_size(), 0);
  state_.samples = next_block_ * workload.block_size();
  complete_ = meets_goal(workload_, goal_, state_);
}

bool Ledger::has_room() const {
  const std::int64_t open_samples = next_block_ * workload_.block_size() - state_.samples;
  return open_chunks_ < OPEN_CHUNKS_PER_RANK * seconds_per_block_.size() &&
         static_cast<double>(open_samples * workload_.record_size()) < OPEN_RECORD_NUMBERS;
}

void Ledger::note_merges(std::int64_t chunks, double seconds) {
  const auto count = static_cast<double>(chunks);
  seconds_per_merge_ = std::lerp(seconds / count, seconds_per_merge_, std::pow(0.99, count));
}

// A high estimate of the root's time for one chunk of every rank.
double Ledger::seconds_per_round() const {
  const double in_memory = 10e-6 + 5e-9 * static_cast<double>(workload_.tally_size());
  return static_cast<double>(seconds_per_block_.size()) *
         std::max(in_memory, 2 * seconds_per_merge_);
}

std::int64_t Ledger::chunk_length(int rank) const {
  const std::int64_t left = goal_.samples / workload_.block_size() - next_block_;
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
  if (const std::size_t numbers = workload_.record_size() * workload_.block_size()) {
    const double share = OPEN_RECORD_NUMBERS / (OPEN_CHUNKS_PER_RANK * ranks);
    limit =
        std::min(limit, std::min(RECORD_NUMBERS_PER_CHUNK, share) / static_cast<double>(numbers));
  }
  std::int64_t length = power_of_two_within(limit);
  if (goal_.precision > 0) length = std::min(length, test_spacing(next_block_));
  while (next_block_ % length != 0) length /= 2;
  return length;
}

std::optional<Chunk> Ledger::deal(int rank) {
  const std::int64_t left = goal_.samples - next_block_ * workload_.block_size();
  if (complete_ || left <= 0 || !has_room()) return std::nullopt;
  Chunk chunk;
  chunk.first_block = next_block_;
  chunk.blocks = chunk_length(rank);
  chunk.samples = std::min(left, chunk.blocks * workload_.block_size());
  next_block_ += chunk.blocks;
  ++open_chunks_;
  return chunk;
}

void Ledger::accept(int rank, Chunk chunk) {
  seconds_per_block_[rank] = std::max(1e-9, chunk.seconds / static_cast<double>(chunk.blocks));
  const std::int64_t first_block = chunk.first_block;
  waiting_.emplace(first_block, std::move(chunk));
  while (!complete_ && waiting_.contains(state_.tree.blocks())) {
    extend_prefix(std::move(waiting_.extract(state_.tree.blocks()).mapped()));
  }
}

void Ledger::extend_prefix(Chunk chunk) {
  const std::size_t block_numbers = workload_.record_size() * workload_.block_size();
  const std::span<const double> records = chunk.records;
  for (std::size_t done = 0; done < records.size(); done += block_numbers) {
    listener_.keep(records.subspan(done, std::min(block_numbers, records.size() - done)));
  }
  if (chunk.samples < workload_.block_size()) {
    state_.partial = std::move(chunk.tally);
  } else {
    state_.tree.append(chunk.blocks, std::move(chunk.tally));
  }
  state_.samples += chunk.samples;
  --open_chunks_;
  complete_ = meets_goal(workload_, goal_, state_);
}

}  // namespace abic::runner
