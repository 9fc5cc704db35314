#pragma once

#include <cstdint>
#include <vector>

#include "abic/runner/tally_tree.h"
#include "abic/runner/workload.h"

namespace abic::runner {

// The unit of work: an aligned chunk of 2^k blocks, or the last partial block.
struct Chunk {
  std::int64_t first_block = 0;
  std::int64_t blocks = 0;
  std::int64_t samples = 0;
  // These are set once it is done.
  double seconds = 0;
  Tally tally;
  std::vector<double> records;

  std::vector<double> packed() const;
  static Chunk unpacked(const std::vector<double>& body);
};

// Does a chunk one block at a time, so that its rank can look for messages in between.
class ChunkInProgress {
 public:
  explicit ChunkInProgress(Chunk chunk) : chunk_(std::move(chunk)) {}

  // Returns whether that was the last block.
  bool do_block(Workload& workload);
  Chunk finished() &&;

 private:
  Chunk chunk_;
  TallyTree tree_;
};

}  // namespace abic::runner
