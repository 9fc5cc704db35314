#include "abic/cli/progress.h"

#include <fmt/format.h>
#include <unistd.h>

#include "abic/cli/print.h"

namespace abic::cli {
namespace {

constexpr double REDRAW_SECONDS = 0.2;
constexpr double FIRST_LOG_SECONDS = 5;
constexpr double LONGEST_LOG_SECONDS = 600;
constexpr const char* CLEAR_LINE = "\r\x1b[K";

}  // namespace

Progress::Progress(std::int64_t done_before, const runner::RunGoal& goal)
    : done_before_(done_before),
      goal_(goal),
      on_terminal_(isatty(STDERR_FILENO) != 0),
      next_time_(on_terminal_ ? REDRAW_SECONDS : FIRST_LOG_SECONDS) {}

Progress::~Progress() {
  if (has_drawn_) std::fputs(CLEAR_LINE, stderr);
}

void Progress::show(std::int64_t done) {
  const double now = clock_.seconds();
  if (now < next_time_ || done <= done_before_) return;
  const double rate = static_cast<double>(done - done_before_) / now;
  const std::string line =
      fmt::format("{} of {} samples ({}%), {:.0f} a second, {}{} left", done, goal_.samples,
                  100 * done / goal_.samples, rate, goal_.precision > 0 ? "at most " : "",
                  duration_text(static_cast<double>(goal_.samples - done) / rate));
  if (on_terminal_) {
    std::fputs((CLEAR_LINE + line).c_str(), stderr);
    has_drawn_ = true;
  } else {
    print_note(line);
  }
  next_time_ = now + (on_terminal_ ? REDRAW_SECONDS : std::min(now, LONGEST_LOG_SECONDS));
}

}  // namespace abic::cli
