#include "abic/cli/progress.h"

#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "abic/cli/print.h"
#include "abic/io/base/summary.h"

namespace abic::cli {
namespace {

constexpr double FIRST_LOG_SECONDS = 5;
constexpr double LONGEST_LOG_SECONDS = 600;
constexpr const char* CLEAR_LINE = "\r\x1b[K";

bool is_terminal() {
  return isatty(STDERR_FILENO) != 0;
}

}  // namespace

void ProgressOnStandardError::show(const Progress& progress) {
  if (is_terminal()) {
    std::fputs((CLEAR_LINE + io::progress_text(progress)).c_str(), stderr);
    return;
  }
  const double interval = std::clamp(last_logged_seconds_, FIRST_LOG_SECONDS, LONGEST_LOG_SECONDS);
  if (progress.seconds < last_logged_seconds_ + interval) return;
  last_logged_seconds_ = progress.seconds;
  print_note(io::progress_text(progress));
}

void ProgressOnStandardError::clear() {
  last_logged_seconds_ = 0;
  if (is_terminal()) std::fputs(CLEAR_LINE, stderr);
}

}  // namespace abic::cli
