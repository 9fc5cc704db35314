// The one kernel behind transform_batch() and Panels.
#pragma once

#include "abic/core/matrix.h"

namespace abic {

// result = matrix × batch, where the matrix is rows × depth and the batch depth × width. A stride
// is the distance between rows.
struct BatchProduct {
  const double* matrix;
  Index rows, depth, matrix_stride;
  const double* batch;
  Index width;
  double* result;
  Index result_stride;
  // Whether the product is added to the result.
  bool adds = false;
};

void compute(const BatchProduct& product);

}  // namespace abic
