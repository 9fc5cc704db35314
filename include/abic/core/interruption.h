#pragma once

// How a caller stops long work. The request belongs to the thread, so that it reaches the innermost
// loops without passing through every signature on the way.

#include <functional>
#include <stdexcept>

namespace abic {

// The work was stopped on request. The message says what was saved.
class Interrupted : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// While it lasts, this thread's work stops once `is_requested` says so. An empty one never does.
class StopToken {
 public:
  explicit StopToken(std::function<bool()> is_requested);
  ~StopToken();
  StopToken(const StopToken&) = delete;
  StopToken& operator=(const StopToken&) = delete;

  bool is_requested() const { return is_requested_ && is_requested_(); }

 private:
  std::function<bool()> is_requested_;
  const StopToken* outer_;
};

// Throws Interrupted if a stop is requested. Call it in any loop that can run for a second; it
// costs about as much as reading a clock.
void throw_if_stopped();

}  // namespace abic
