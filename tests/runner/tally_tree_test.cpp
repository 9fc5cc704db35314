#include "abic/runner/tally_tree.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <bit>

#include "runner/toy_workload.h"

namespace abic::runner {
namespace {

// The left part is the largest power of two that leaves something for the right.
double recursive_sum(std::int64_t first, std::uint64_t count) {
  if (count == 1) return ToyWorkload::value_of(first);
  const std::uint64_t left = std::bit_floor(count - 1);
  return recursive_sum(first, left) +
         recursive_sum(first + static_cast<std::int64_t>(left), count - left);
}

RC_GTEST_PROP(TallyTree, GivesTheRecursiveSumHoweverItIsCutIntoRuns, ()) {
  const std::int64_t blocks = *rc::gen::inRange(1, 600);
  TallyTree tree;
  while (tree.blocks() < blocks) {
    std::int64_t length = 1 << *rc::gen::inRange(0, 8);
    while (tree.blocks() % length != 0 || tree.blocks() + length > blocks) length /= 2;
    tree.append(length, {recursive_sum(tree.blocks(), length)});
    // As a checkpoint stores it.
    tree = TallyTree(tree.blocks(), tree.subtrees());
    RC_ASSERT(std::ssize(tree.subtrees()) ==
              std::popcount(static_cast<std::uint64_t>(tree.blocks())));
  }
  RC_ASSERT(tree.total({0}) == Tally{recursive_sum(0, blocks)});
  RC_ASSERT(tree.total({ToyWorkload::value_of(blocks)}) == Tally{recursive_sum(0, blocks + 1)});
}

TEST(TallyTree, TheToyNumbersShowTheOrderOfAddition) {
  int differences = 0;
  double plain_sum = 0;
  for (int count = 1; count <= 600; ++count) {
    plain_sum += ToyWorkload::value_of(count - 1);
    differences += plain_sum != recursive_sum(0, count) ? 1 : 0;
  }
  EXPECT_GT(differences, 300);
}

}  // namespace
}  // namespace abic::runner
