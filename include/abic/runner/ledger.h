#pragma once

#include <map>
#include <optional>
#include <vector>

#include "abic/runner/chunk.h"
#include "abic/runner/runner.h"

namespace abic::runner {

// The root's books: which chunk to deal next, and the finished prefix. It sends no messages.
class Ledger {
 public:
  // A worker holds its next chunks before it needs them, because the root answers only between
  // blocks.
  static constexpr int CHUNKS_IN_HAND = 3;
  // The window: chunks that are dealt but not yet in the prefix. The root may hold a tally for
  // each.
  static constexpr int OPEN_CHUNKS_PER_RANK = 8;

  Ledger(const Workload& workload, const RunGoal& goal, int ranks, RunState& state,
         RunListener& listener);

  // A chunk of a length that suits this rank's speed. Nothing if all are dealt, or if too many are
  // waiting for an earlier one.
  std::optional<Chunk> deal(int rank);
  void accept(int rank, Chunk chunk);
  // What the root's last merges took, messages and all. Dearer ones make for longer chunks.
  void note_merges(std::int64_t chunks, double seconds);
  bool is_complete() const { return complete_; }

 private:
  bool has_room() const;
  double seconds_per_round() const;
  std::int64_t chunk_length(int rank) const;
  void extend_prefix(Chunk chunk);

  const Workload& workload_;
  RunGoal goal_;
  RunState& state_;
  RunListener& listener_;
  std::int64_t next_block_ = 0;
  std::size_t open_chunks_ = 0;
  std::map<std::int64_t, Chunk> waiting_;
  // For each rank; zero until it has finished a chunk.
  std::vector<double> seconds_per_block_;
  // A moving average.
  double seconds_per_merge_ = 0;
  bool complete_ = false;
};

}  // namespace abic::runner
