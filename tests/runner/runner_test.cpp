#include "abic/runner/runner.h"

#include <gmock/gmock.h>

#include <csignal>

#include "abic/core/error.h"
#include "runner/toy_workload.h"

namespace abic::runner {
namespace {

using testing::ElementsAre;

class Runner : public testing::Test {
 protected:
  void TearDown() override {
    for (const int number : {SIGTERM, SIGINT, SIGUSR1}) std::signal(number, SIG_DFL);
  }

  bool run() { return run_blocks(Ranks(), workload, goal, state, witness); }

  void expect_to_go_on_from_a_prefix_below(std::int64_t block) {
    EXPECT_THAT(witness.interruptions, ElementsAre(state.samples));
    EXPECT_GT(state.samples, 0);
    EXPECT_LE(state.samples, block * ToyWorkload::BLOCK);
    workload.before_block = nullptr;
    EXPECT_TRUE(run());
    EXPECT_EQ(state.total(), straight_run(goal).total());
    EXPECT_EQ(std::ssize(witness.records), goal.samples);
  }

  ToyWorkload workload;
  RunGoal goal{10'000};
  RunState state;
  Witness witness;
};

TEST_F(Runner, EachSignalStopsTheRunWithAPrefixToGoOnFrom) {
  stop_on_signals();
  for (const int number : {SIGTERM, SIGINT, SIGUSR1}) {
    state = {};
    witness = {};
    workload.before_block = [&](std::int64_t block) {
      // Twice, as timeout sends it.
      for (int i = 0; i < 2 && block == 100; ++i) std::raise(number);
    };
    EXPECT_FALSE(run());
    expect_to_go_on_from_a_prefix_below(101);
  }
}

TEST_F(Runner, ASignalDuringTheSetUpIsNotLost) {
  stop_on_signals();
  std::raise(SIGUSR1);
  EXPECT_FALSE(run());
  EXPECT_EQ(state.samples, 0);
}

TEST_F(Runner, AnErrorComesAfterTheChanceToSave) {
  workload.before_block = [](std::int64_t block) {
    if (block == 100) throw RunError("broken");
  };
  EXPECT_THROW(run(), RunError);
  expect_to_go_on_from_a_prefix_below(100);
}

TEST_F(Runner, NothingIsSavedAfterRecordsWereLost) {
  struct FullDisk : Witness {
    void keep(std::span<const double> /*block*/) override { throw RunError("full"); }
  } disk;
  EXPECT_THROW(run_blocks(Ranks(), workload, goal, state, disk), RunError);
  EXPECT_THAT(disk.interruptions, ElementsAre());
}

TEST_F(Runner, AFinishedRunDoesNoBlockAgain) {
  goal.samples = 10 * ToyWorkload::BLOCK;
  run();
  workload.before_block = [](std::int64_t block) { ADD_FAILURE() << block; };
  EXPECT_TRUE(run());
}

TEST_F(Runner, CollectsRecordsInOrder) {
  EXPECT_THAT(collect_records(Ranks(), workload, 9), ElementsAre(0, 1, 2, 3, 4, 5, 6, 7, 8));
}

// tests/cli/test_ranks.py also runs this one under mpirun.
TEST(OnRanks, AnErrorOnOneRankReachesAllAndLeavesAPrefix) {
  const Ranks ranks;
  const RunGoal goal{1'000'000'000'000};
  for (int broken = 0; broken < ranks.size(); ++broken) {
    ToyWorkload workload;
    // Too long to go in one piece.
    workload.sums = 20'000;
    workload.before_block = [&](std::int64_t block) {
      if (ranks.rank() == broken && block > 100) throw std::bad_alloc();
    };
    RunState state;
    Witness witness;
    std::string message;
    try {
      run_blocks(ranks, workload, goal, state, witness);
    } catch (const std::exception& error) {
      message = error.what();
    }
    const std::string place = broken > 0 ? fmt::format("on rank {}: ", broken) : "";
    EXPECT_EQ(message, ranks.size() == 1 ? "std::bad_alloc" : place + "out of memory");
    EXPECT_EQ(witness.interruptions.size(), ranks.is_root() ? 1 : 0);

    workload.before_block = nullptr;
    const RunGoal more{state.samples + 1000};
    EXPECT_TRUE(run_blocks(ranks, workload, more, state, witness));
    if (!ranks.is_root()) continue;
    EXPECT_EQ(state.total()[1], straight_run(more).total()[1]);
  }
}

}  // namespace
}  // namespace abic::runner
