#pragma once

#include <chrono>
#include <cstdint>

namespace abic {

class Stopwatch {
 public:
  double seconds() const {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

// The rate and the time left: on a terminal one line that is redrawn, and in a log a plain line at
// growing intervals.
class Progress {
 public:
  Progress(std::int64_t done_before, std::int64_t goal);
  ~Progress();
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;

  void show(std::int64_t done);

 private:
  Stopwatch clock_;
  std::int64_t done_before_;
  std::int64_t goal_;
  bool on_terminal_;
  double next_time_;
  bool has_drawn_ = false;
};

}  // namespace abic
