#pragma once

#include "abic/core/progress.h"

namespace abic::cli {

// On a terminal one line that is redrawn, and in a log a plain line at growing intervals.
class ProgressOnStandardError : public ProgressDisplay {
 public:
  void show(const Progress& progress) override;
  void clear() override;

 private:
  double last_logged_seconds_ = 0;
};

}  // namespace abic::cli
