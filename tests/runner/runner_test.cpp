#include "abic/runner/runner.h"

#include <gmock/gmock.h>

#include <mpi.h>

#include <cstdlib>

#include "abic/core/error.h"
#include "abic/core/interruption.h"
#include "runner/toy_workload.h"
#include "support/helpers.h"

namespace abic::runner {
namespace {

using testing::ElementsAre;

class Runner : public testing::Test {
 protected:
  void run() { run_blocks(Ranks::alone(), workload, goal, state, witness); }

  void expect_to_go_on_from_a_prefix_below(std::int64_t block) {
    EXPECT_THAT(witness.interruptions, ElementsAre(state.samples));
    EXPECT_GT(state.samples, 0);
    EXPECT_LE(state.samples, block * ToyWorkload::BLOCK);
    workload.before_block = nullptr;
    run();
    EXPECT_EQ(state.total(), straight_run(goal).total());
    EXPECT_EQ(std::ssize(witness.records), goal.samples);
  }

  ToyWorkload workload;
  RunGoal goal{10'000};
  RunState state;
  Witness witness;
};

TEST_F(Runner, AStopLeavesAPrefixToGoOnFrom) {
  bool is_requested = false;
  const StopToken stop([&] { return is_requested; });
  workload.before_block = [&](std::int64_t block) { is_requested = block == 100; };
  EXPECT_THROW(run(), Interrupted);
  is_requested = false;
  expect_to_go_on_from_a_prefix_below(101);
}

TEST_F(Runner, AStopDuringTheSetUpIsNotLost) {
  const StopToken stop([] { return true; });
  EXPECT_THROW(run(), Interrupted);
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
  EXPECT_THROW(run_blocks(Ranks::alone(), workload, goal, state, disk), RunError);
  EXPECT_THAT(disk.interruptions, ElementsAre());
}

TEST_F(Runner, AFinishedRunDoesNoBlockAgain) {
  goal.samples = 10 * ToyWorkload::BLOCK;
  run();
  workload.before_block = [](std::int64_t block) { ADD_FAILURE() << block; };
  run();
}

// tests/cli/test_ranks.py also runs these under mpirun.
class OnRanks : public testing::Test {
 protected:
  static void SetUpTestSuite() {
    if (std::getenv("OMPI_COMM_WORLD_SIZE") == nullptr) return;
    MPI_Init(nullptr, nullptr);
    world_.emplace(MPI_Comm_c2f(MPI_COMM_WORLD));
  }
  static void TearDownTestSuite() {
    if (!world_) return;
    world_.reset();
    MPI_Finalize();
  }
  static const Ranks& world() { return world_ ? *world_ : Ranks::alone(); }

 private:
  static inline std::optional<Ranks> world_;
};

TEST_F(OnRanks, AnErrorBetweenAnyTwoStepsReachesAll) {
  const Ranks& ranks = world();
  ToyWorkload workload;
  std::string bytes = "shared";
  const std::vector<std::function<void()>> steps = {
      [&] { ranks.any(true); }, [&] { ranks.broadcast(bytes); }, [&] { ranks.on_root([] {}); },
      [&] {
        RunState state;
        Witness witness;
        run_blocks(ranks, workload, {100}, state, witness);
      },
      [] {}};
  for (int broken = 0; broken < ranks.size(); ++broken) {
    for (const std::function<void()>& failing : steps) {
      const auto work = [&] {
        for (const std::function<void()>& step : steps) {
          if (&step == &failing && ranks.rank() == broken) throw InputError::at("here", "broken");
          step();
        }
      };
      EXPECT_EQ(refusal_of([&] { ranks.together(work); }), "here: broken");
    }
  }
}

TEST_F(OnRanks, AnErrorOnOneRankReachesAllAndLeavesAPrefix) {
  const Ranks& ranks = world();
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
    run_blocks(ranks, workload, more, state, witness);
    if (!ranks.is_root()) continue;
    EXPECT_EQ(state.total()[1], straight_run(more).total()[1]);
  }
}

}  // namespace
}  // namespace abic::runner
