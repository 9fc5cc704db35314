#pragma once

// What a Monte Carlo run has to say about itself, whatever its workload.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace abic::runner {

// One kind of work that the root does for the whole run.
struct Chore {
  std::int64_t count = 0;
  double seconds = 0;

  void add(std::int64_t more, double more_seconds) {
    count += more;
    seconds += more_seconds;
  }
};

struct RootTiming {
  Chore merges;
  Chore checkpoints;
};

struct RunReport {
  std::int64_t samples = 0;
  // The samples that the output held already.
  std::int64_t resumed_from = 0;
  double seconds = 0;
  // Only if it was asked for.
  std::optional<RootTiming> timing;
  // What the user should know about the result.
  std::vector<std::string> notes;
};

// What a run would cost, from a short pilot on one core.
struct CostEstimate {
  std::int64_t samples = 0;
  std::int64_t resumed_from = 0;
  std::int64_t pilot_samples = 0;
  double seconds_per_sample = 0;
  // For the samples that are still to be drawn.
  double core_hours = 0;
  // Of each rank, and what the root needs besides for each other rank.
  std::int64_t memory_bytes = 0;
  std::int64_t root_bytes_per_rank = 0;
  double output_bytes = 0;
  bool keeps_samples = false;
};

}  // namespace abic::runner
