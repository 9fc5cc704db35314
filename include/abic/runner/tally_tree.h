#pragma once

#include <cstdint>
#include <vector>

#include "abic/runner/workload.h"

namespace abic::runner {

// Adds the tallies of consecutive blocks along one binary tree over the block index, so that the
// rounding does not depend on who added which part. It holds one subtree for each set bit of the
// number of blocks.
class TallyTree {
 public:
  TallyTree() = default;
  // `subtrees` as an earlier tree of `blocks` blocks gave them.
  TallyTree(std::int64_t blocks, std::vector<Tally> subtrees);

  // Appends the sum of a run of blocks, whose length is a power of two that divides blocks().
  void append(std::int64_t run_blocks, Tally tally);

  std::int64_t blocks() const { return blocks_; }
  // From the largest down.
  const std::vector<Tally>& subtrees() const { return subtrees_; }
  // The sum of all blocks and of `rest`.
  Tally total(Tally rest) const;

 private:
  std::int64_t blocks_ = 0;
  std::vector<Tally> subtrees_;
};

}  // namespace abic::runner
