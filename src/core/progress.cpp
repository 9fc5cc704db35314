#include "abic/core/progress.h"

#include <utility>

namespace abic {
namespace {

constexpr double SECONDS_BETWEEN_SHOWS = 0.2;

thread_local ProgressDisplay* current_display = nullptr;

}  // namespace

ProgressScope::ProgressScope(ProgressDisplay* display)
    : outer_(std::exchange(current_display, display)) {}

ProgressScope::~ProgressScope() {
  current_display = outer_;
}

Stage::Stage(Progress start) : start_(std::move(start)), display_(current_display) {}

Stage::~Stage() {
  if (last_shown_ > 0) display_->clear();
}

void Stage::reach(std::int64_t done) {
  if (display_ == nullptr || done <= start_.done) return;
  const double seconds = clock_.seconds();
  if (seconds < last_shown_ + SECONDS_BETWEEN_SHOWS) return;
  last_shown_ = seconds;
  Progress now = start_;
  now.done = done;
  now.seconds = seconds;
  now.rate = static_cast<double>(done - start_.done) / seconds;
  display_->show(now);
}

}  // namespace abic
