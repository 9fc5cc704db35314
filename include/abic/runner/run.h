#pragma once

#include <cstdint>
#include <vector>

#include "abic/runner/experiment.h"
#include "abic/runner/tally_tree.h"

namespace abic {

// The unit of work: an aligned run of 2^k blocks, or the last partial block.
struct Run {
  std::int64_t first_block = 0;
  std::int64_t blocks = 0;
  std::int64_t samples = 0;
  // These are set once it is done.
  double seconds = 0;
  Tally tally;
  std::vector<double> records;

  std::vector<double> packed() const;
  static Run unpacked(const std::vector<double>& body);
};

// Does a run one block at a time, so that its rank can look for messages in between.
class RunInProgress {
 public:
  explicit RunInProgress(Run run) : run_(std::move(run)) {}

  // Returns whether that was the last block.
  bool do_block(Experiment& experiment);
  Run finished() &&;

 private:
  Run run_;
  TallyTree tree_;
};

}  // namespace abic
