// The loops that a study runs for every row, target and sample.
#pragma once

#include "abic/core/matrix.h"

namespace abic::study {

// One row's fits of one target, measured against the truth in units of `scale`.
struct ErrorKernel {
  const double* shift;
  const double* variance;
  const double* true_shift;
  const double* ideal_shift;
  Index samples;
  double scale;

  // Rows of batches to fill, with zeros past the samples: the errors, their squares, and the
  // squared distances from the ideal shift.
  double* errors;
  double* squares;
  double* misses;

  double error_sum = 0;
  // The samples whose 95% interval holds the truth.
  double covered = 0;
};

void measure_errors(ErrorKernel& kernel);

// Adds the sums over a batch's samples of the products of all pairs of its rows to a lower
// triangle, and under that the sums of the rows themselves.
void add_products(const Matrix& batch, Eigen::Map<Matrix> products);

}  // namespace abic::study
