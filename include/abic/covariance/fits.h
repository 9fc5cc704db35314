// The results of fitting a model, and the adjustment with a Vm that needs no fit.
#pragma once

#include <vector>

#include "abic/core/linalg.h"
#include "abic/covariance/total_covariance.h"

namespace abic::covariance {

// One model's adjustment of a batch of residuals. Each matrix is a batch.
struct Fits {
  Matrix theta;
  // One row: L + 2q.
  Matrix abic;
  // A row for each target: its estimated shift, and the variance that the model claims for it.
  Matrix shift;
  Matrix variance;
  // The samples whose fit did not converge, in rising order. They keep their best point.
  std::vector<Index> failed;
};

// For each θ of one fit, the ends of the range over which L stays within 3.84 of its least: a 95%
// interval. An end is infinite if L never rises so far.
struct ThetaIntervals {
  Vector low, high;
  // Whether the other θ were fitted again along the way. Where that costs too much they are held.
  bool is_profile = true;
};

// The adjustment with one known total covariance: Eqs. 5, 6 and 17 of the paper.
class FixedAdjustment {
 public:
  explicit FixedAdjustment(JointFactor joint);

  Fits apply(const Matrix& residuals) const { return apply(residuals, chi2(residuals)); }
  // The same, for a caller who knows a quicker way to χ², which is one row.
  Fits apply(const Matrix& residuals, Matrix chi2) const;
  Matrix chi2(const Matrix& residuals) const;

  Index experiments() const { return gain_.cols(); }
  const Factor& factor() const { return joint_.total; }
  // c'W', which turns a whitened residual into the targets' shifts.
  const Matrix& loadings() const { return joint_.loadings; }
  // c'Vt⁻¹, which does the same for the residual itself.
  const Matrix& gain() const { return gain_; }
  // The targets' posterior variances.
  const Vector& variance() const { return joint_.variance; }
  // The likelihood's L at a residual of zero.
  double constant() const { return constant_; }

 private:
  JointFactor joint_;
  Matrix gain_;
  double constant_;
};

// ln|Vt| + r ln 2π.
double likelihood_constant(const Factor& total);

}  // namespace abic::covariance
