// Statistics from plain sums, which is all that a tally holds. The sums lose no accuracy if the
// quantity is measured from a value near its mean.
#pragma once

#include <algorithm>
#include <cmath>

namespace abic {

struct Moments {
  double count = 0;
  double sum = 0;
  double sum_of_squares = 0;

  double mean() const { return sum / count; }
  // The sample variance: NaN for a single sample.
  double variance() const {
    return count > 1 ? std::max(0.0, sum_of_squares - sum * mean()) / (count - 1) : std::nan("");
  }
  // Of the mean.
  double standard_error() const { return std::sqrt(variance() / count); }
};

}  // namespace abic
