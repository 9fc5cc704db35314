#pragma once

#include "abic/core/matrix.h"

namespace abic {

// Equal bins, each of which includes its upper edge. A first slot counts the values up to `low`
// and a last one those above `high`, so none is lost.
struct HistogramAxis {
  static constexpr Index BINS = 96;
  static constexpr Index SLOTS = BINS + 2;

  double low = 0;
  double high = 1;

  Vector edges() const { return Vector::LinSpaced(BINS + 1, low, high); }
  // Adds the first samples of a batch's row to the SLOTS numbers at `counts`.
  void count(const Matrix& batch, Index row, Index samples, double* counts) const;
};

}  // namespace abic
