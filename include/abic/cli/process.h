#pragma once

// What the program does to its whole process, and a library must not: it starts MPI, and it takes
// over signals.

#include <optional>

#include "abic/runner/ranks.h"

namespace abic::cli {

// MPI, for as long as it lasts, if a launcher started this process.
class Launch {
 public:
  Launch();
  ~Launch();
  Launch(const Launch&) = delete;
  Launch& operator=(const Launch&) = delete;

  const runner::Ranks& ranks() const { return world_ ? *world_ : runner::Ranks::alone(); }
  // Throws InputError if a launcher started several tasks that cannot reach each other.
  void require_all_tasks() const;

 private:
  std::optional<runner::Ranks> world_;
};

// From now on SIGTERM, SIGINT and SIGUSR1 do not end the process, but make was_signalled() true.
void catch_stop_signals();
bool was_signalled();

}  // namespace abic::cli
