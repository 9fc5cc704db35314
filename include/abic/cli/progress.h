#pragma once

#include <cstdint>

#include "abic/core/stopwatch.h"
#include "abic/runner/runner.h"

namespace abic::cli {

// The rate and the time left: on a terminal one line that is redrawn, and in a log a plain line at
// growing intervals.
class Progress {
 public:
  Progress(std::int64_t done_before, const runner::RunGoal& goal);
  ~Progress();
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;

  void show(std::int64_t done);

 private:
  Stopwatch clock_;
  std::int64_t done_before_;
  runner::RunGoal goal_;
  bool on_terminal_;
  double next_time_;
  bool has_drawn_ = false;
};

}  // namespace abic::cli
