#pragma once

#include <cmath>
#include <functional>

#include "abic/runner/ledger.h"

namespace abic::runner {

// Sums of numbers of very different sizes, so that any other order of addition shows in the bits.
// A sample's record is its number.
class ToyWorkload : public Workload {
 public:
  static constexpr std::int64_t BLOCK = 7;

  static double value_of(std::int64_t sample) {
    const auto x = static_cast<double>(sample);
    return std::sin(x) * std::exp(10 * std::cos(3 * x));
  }

  std::int64_t block_size() const override { return BLOCK; }
  std::size_t tally_size() const override { return sums; }
  std::size_t record_size() const override { return numbers_kept; }

  void run_block(std::int64_t first, std::int64_t count, std::span<double> tally,
                 std::span<double> records) override {
    if (before_block) before_block(first / BLOCK);
    for (std::int64_t i = 0; i < count; ++i) {
      tally[0] += 1;
      tally[1] += value_of(first + i);
      if (!records.empty()) records[i] = static_cast<double>(first + i);
    }
  }

  double relative_error(const Tally& tally, std::int64_t /*samples*/) const override {
    return 1 / std::sqrt(tally[0]);
  }

  std::size_t sums = 2;
  std::size_t numbers_kept = 1;
  std::function<void(std::int64_t block)> before_block;
};

struct Witness : RunListener {
  void keep(std::span<const double> block) override {
    records.insert(records.end(), block.begin(), block.end());
  }
  void interrupted(const RunState& state) override { interruptions.push_back(state.samples); }

  std::vector<double> records;
  std::vector<std::int64_t> interruptions;
};

inline Chunk done(Chunk chunk, Workload& workload, double seconds_per_block) {
  ChunkInProgress work(std::move(chunk));
  while (!work.do_block(workload)) {
  }
  chunk = std::move(work).finished();
  chunk.seconds = seconds_per_block * static_cast<double>(chunk.blocks);
  return chunk;
}

// One block at a time, in order.
inline RunState straight_run(const RunGoal& goal) {
  ToyWorkload workload;
  RunState state;
  RunListener nobody;
  Ledger ledger(workload, goal, 1, state, nobody);
  while (const std::optional<Chunk> chunk = ledger.deal(0))
    ledger.accept(0, done(*chunk, workload, 1));
  return state;
}

}  // namespace abic::runner
