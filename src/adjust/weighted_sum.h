#pragma once

#include "abic/core/matrix.h"

namespace abic::adjust {

// The sum of each row times its weight. A problem with no target has rows of no columns, which BLAS
// refuses.
inline Vector weighted_sum(const MatrixView& rows, const Vector& weights) {
  return rows.cols() == 0 ? Vector() : Vector(rows.transpose() * weights);
}

}  // namespace abic::adjust
