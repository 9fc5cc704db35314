#pragma once

#include <vector>

#include "abic/core/linalg.h"
#include "abic/covariance/projection.h"

namespace abic::covariance {

// One model's adjustment of a batch of residuals. Each matrix is a batch.
struct Fits {
  Matrix theta;
  // One row.
  Matrix abic;
  // A row for each target: its estimated shift, and the variance that the model claims for it.
  Matrix shift;
  Matrix variance;
  // The samples whose fit did not converge, in rising order. They keep their best point.
  std::vector<Index> failed;
};

// The adjustment with one known total covariance: Eqs. 5, 6 and 17 of the paper.
class FixedAdjustment {
 public:
  // Throws InputError unless `total` is positive definite.
  FixedAdjustment(const Projection& projection, Matrix total);

  Fits apply(const Matrix& residuals) const;

  const Matrix& total() const { return total_; }
  const Cholesky& factor() const { return factor_; }
  // c'Vt⁻¹, which turns a residual into the targets' shifts.
  const Matrix& gain() const { return gain_; }
  const Vector& variance() const { return variance_; }
  // L at a residual of zero.
  double constant() const { return constant_; }

 private:
  Matrix total_;
  Cholesky factor_;
  Matrix whitener_;
  Matrix gain_;
  Vector variance_;
  double constant_;
};

// ln|Vt| + r ln 2π.
double likelihood_constant(const Cholesky& total);

}  // namespace abic::covariance
