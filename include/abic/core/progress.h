#pragma once

// How long work tells its caller how far it is. Like a StopToken, the display belongs to the
// thread.

#include <cstdint>
#include <string>

#include "abic/core/stopwatch.h"

namespace abic {

struct Progress {
  // What is counted, as "samples".
  std::string unit;
  std::int64_t total = 0;
  std::int64_t done = 0;
  // Whether `total` is only a cap.
  bool may_end_sooner = false;
  // Since the stage began, and the units a second in that time.
  double seconds = 0;
  double rate = 0;
};

class ProgressDisplay {
 public:
  virtual ~ProgressDisplay() = default;
  // It is called a few times a second at most, and not in a stage's first moments.
  virtual void show(const Progress& progress) = 0;
  // The stage that it was showing is over. It must not throw.
  virtual void clear() = 0;
};

// While it lasts, this thread's stages go to `display`, which may be null.
class ProgressScope {
 public:
  explicit ProgressScope(ProgressDisplay* display);
  ~ProgressScope();
  ProgressScope(const ProgressScope&) = delete;
  ProgressScope& operator=(const ProgressScope&) = delete;

 private:
  ProgressDisplay* outer_;
};

// A stretch of work that can be counted: Stage stage({"fits", count}). A stage within another one
// is not shown.
class Stage {
 public:
  explicit Stage(Progress start);
  ~Stage();
  Stage(const Stage&) = delete;
  Stage& operator=(const Stage&) = delete;

  // `done` counts from the beginning of the work.
  void reach(std::int64_t done);

 private:
  Progress start_;
  ProgressDisplay* display_;
  ProgressScope hides_inner_stages_{nullptr};
  Stopwatch clock_;
  double last_shown_ = 0;
};

}  // namespace abic
