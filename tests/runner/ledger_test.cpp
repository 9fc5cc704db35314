#include "abic/runner/ledger.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <bit>
#include <deque>
#include <numeric>
#include <random>

#include "runner/toy_workload.h"

namespace abic::runner {
namespace {

// Deals to random ranks of random speeds, and takes the chunks back in a random order.
void play(const RunGoal& goal, int ranks, unsigned seed, RunState& state, Witness& witness,
          int most_runs = INT32_MAX) {
  std::mt19937 random(seed);
  ToyWorkload workload;
  Ledger ledger(workload, goal, ranks, state, witness);
  std::vector<std::pair<int, Chunk>> out;
  while (!ledger.is_complete() && most_runs > 0) {
    const int rank = static_cast<int>(random() % ranks);
    std::optional<Chunk> chunk = out.empty() || random() % 3 > 0 ? ledger.deal(rank) : std::nullopt;
    if (chunk) {
      RC_ASSERT(std::has_single_bit(static_cast<std::uint64_t>(chunk->blocks)));
      RC_ASSERT(chunk->first_block % chunk->blocks == 0);
      out.emplace_back(rank, Chunk::unpacked(chunk->packed()));
      continue;
    }
    RC_ASSERT(!out.empty());
    std::swap(out[random() % out.size()], out.back());
    const Chunk result = done(out.back().second, workload, 0.1 / (1 << random() % 8));
    ledger.accept(out.back().first, Chunk::unpacked(result.packed()));
    out.pop_back();
    --most_runs;
  }
}

std::vector<double> numbers_below(std::int64_t count) {
  std::vector<double> numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

RC_GTEST_PROP(Ledger, AnyOrderOfCompletionGivesTheSameBitsAndRecords, (unsigned seed)) {
  const RunGoal goal{*rc::gen::inRange(1, 5000)};
  RunState state;
  Witness witness;
  play(goal, *rc::gen::inRange(1, 9), seed, state, witness);
  RC_ASSERT(state.samples == goal.samples);
  RC_ASSERT(state.total()[0] == static_cast<double>(goal.samples));
  RC_ASSERT(state.total() == straight_run(goal).total());
  RC_ASSERT(witness.records == numbers_below(goal.samples));
}

RC_GTEST_PROP(Ledger, AnInterruptedOrExtendedRunGivesTheSameBits, (unsigned seed)) {
  const RunGoal first{*rc::gen::inRange(1, 2500)},
      second{first.samples + *rc::gen::inRange(0, 2500)};
  RunState state;
  Witness witness;
  play(first, *rc::gen::inRange(1, 9), seed, state, witness, *rc::gen::inRange(1, 100));
  play(second, *rc::gen::inRange(1, 9), seed + 1, state, witness);
  RC_ASSERT(state.total() == straight_run(second).total());
}

RC_GTEST_PROP(Ledger, PrecisionStopsAtOneSampleWhateverHappens, (unsigned seed)) {
  const std::int64_t needed = *rc::gen::inRange(500, 6000);
  const RunGoal goal{1'000'000, 1 / std::sqrt(needed)};
  RunState state;
  Witness witness;
  play(goal, *rc::gen::inRange(1, 9), seed, state, witness, *rc::gen::inRange(1, 300));
  play(goal, *rc::gen::inRange(1, 9), seed + 1, state, witness);
  RC_ASSERT(state.samples >= needed);
  RC_ASSERT(state.samples <= needed + needed / 16 + ToyWorkload::BLOCK);
  RC_ASSERT(state.total() == straight_run(goal).total());
  RC_ASSERT(witness.records == numbers_below(state.samples));
}

TEST(Ledger, PrecisionKeepsToTheFewestSamplesAndToTheCap) {
  EXPECT_EQ(straight_run({.samples = 10'000, .precision = 0.9}).samples, 504);
  EXPECT_EQ(straight_run({.samples = 10'000, .precision = 1e-9}).samples, 10'000);
}

// How many chunks and samples are dealt while the first chunk stays out.
std::pair<int, std::int64_t> dealt_behind_a_stalled_run(const ToyWorkload& workload, int ranks) {
  RunState state;
  RunListener nobody;
  Ledger ledger(workload, {1'000'000'000'000}, ranks, state, nobody);
  const Chunk stalled = ledger.deal(0).value();
  int chunks = 1;
  std::int64_t samples = stalled.samples;
  for (std::optional<Chunk> chunk; (chunk = ledger.deal(1)); ++chunks) {
    samples += chunk->samples;
    chunk->seconds = 1e-6;
    ledger.accept(1, *chunk);
  }
  EXPECT_EQ(state.samples, 0);
  ledger.accept(0, stalled);
  EXPECT_EQ(state.samples, samples);
  EXPECT_TRUE(ledger.deal(1));
  return {chunks, samples};
}

TEST(Ledger, TheWindowBoundsWhatWaitsBehindAStalledRun) {
  ToyWorkload workload;
  EXPECT_EQ(dealt_behind_a_stalled_run(workload, 3).first, 3 * Ledger::OPEN_CHUNKS_PER_RANK);
  workload.numbers_kept = 10'000;
  const std::int64_t samples = dealt_behind_a_stalled_run(workload, 10'000).second;
  EXPECT_LT(samples * workload.numbers_kept * sizeof(double), 1.01 * (1 << 30));
}

// The seconds that a chunk would take, on a simulated clock. Blocks and tallies are those of the
// paper's job; the root does no blocks, and takes `merge_seconds` for each result.
double simulated_seconds(const std::vector<double>& speeds, double ideal_seconds,
                         double merge_seconds) {
  constexpr double BLOCK_SECONDS = 4e-4;
  const int ranks = static_cast<int>(speeds.size());
  const double blocks = ideal_seconds * std::reduce(speeds.begin(), speeds.end()) / BLOCK_SECONDS;
  ToyWorkload workload;
  workload.sums = 5000;
  workload.numbers_kept = 0;
  RunState state;
  RunListener nobody;
  Ledger ledger(workload, {std::llround(blocks) * ToyWorkload::BLOCK}, ranks, state, nobody);
  std::deque<int> hungry;
  for (int i = 0; i < ranks * Ledger::CHUNKS_IN_HAND; ++i) hungry.push_back(i % ranks);
  std::vector<double> busy_until(ranks);
  std::multimap<double, std::pair<int, Chunk>> arrivals;
  std::mt19937 random(1);
  std::uniform_real_distribution<double> noise(0.95, 1.05);
  double now = 0;
  while (!ledger.is_complete()) {
    for (std::optional<Chunk> chunk; !hungry.empty() && (chunk = ledger.deal(hungry.front()));) {
      const int rank = hungry.front();
      hungry.pop_front();
      chunk->seconds =
          static_cast<double>(chunk->blocks) * BLOCK_SECONDS / speeds[rank] * noise(random);
      busy_until[rank] = std::max(busy_until[rank], now) + chunk->seconds;
      arrivals.emplace(busy_until[rank], std::pair(rank, *chunk));
    }
    const auto arrival = arrivals.extract(arrivals.begin());
    now = std::max(now, arrival.key()) + merge_seconds;
    ledger.note_merges(1, merge_seconds);
    ledger.accept(arrival.mapped().first, arrival.mapped().second);
    hungry.push_back(arrival.mapped().first);
  }
  return now;
}

TEST(Ledger, ARankAtHalfSpeedHoldsNobodyBack) {
  for (const int ranks : {2, 8, 100}) {
    std::vector<double> speeds(ranks, 1);
    speeds.back() = 0.5;
    EXPECT_LT(simulated_seconds(speeds, 20, 30e-6), 20 * 1.01) << ranks;
  }
}

// The prediction of docs/clusters.md.
TEST(Ledger, ThousandsOfRanksLoseAFewRoundsOfMerges) {
  for (const auto& [ranks, ideal, merge] : {std::tuple(1000, 1., 30e-6),
                                            {1000, 30., 30e-6},
                                            {1000, 30., 250e-6},
                                            {10'000, 8., 120e-6}}) {
    const double lost = simulated_seconds(std::vector<double>(ranks, 1), ideal, merge) - ideal;
    EXPECT_LT(lost, 3 * ranks * merge) << ranks << " ranks for " << ideal << " s";
  }
}

}  // namespace
}  // namespace abic::runner
