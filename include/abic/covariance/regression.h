// Linear functions of the parameters, regressed on the residual, without cancellation.
//
// Under a wide prior, G M G' + Ve loses Ve's digits as it is summed, and a posterior variance is a
// small difference of large numbers. The functions here go back to G and M instead, and refine an
// answer by projecting its error. They need no factor of M, which may be large or indefinite.
#pragma once

#include "abic/core/linalg.h"
#include "abic/covariance/problem.h"

namespace abic::covariance {

// Some quantities, written as loadings z + e. Here z = L⁻¹d is the whitened residual, and e is
// independent of it. So their shifts are loadings z, and their posterior covariance is that of e.
struct Regression {
  // A row for each quantity, and a column for each experiment.
  Matrix loadings;
  // The covariance of e.
  Matrix remaining;

  // The regression on less information. The residual is now `observed` times a vector of
  // independent normal numbers, of which z is the beginning.
  Regression given(const LqFactors& observed) const;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(loadings, remaining);
  }
};

struct RefinedRegression : Regression {
  // For each quantity: how far the rounding of M's entries can move its remaining variance.
  Vector rounding;
};

// A problem, with the diagonal of its M, which sets the scale of rounding errors.
struct ScaledProblem {
  const Problem& problem;
  const Vector& parameter_variance;

  // For each row s: Σ s_j² M_jj. The rounding error of s M s' is about EPSILON times this.
  Vector magnitudes(const MatrixView& rows) const;
};

// The factor L of A, accurate in every direction however wide the prior. `base` is A as summed in
// double precision. Nothing if A is not positive definite, or if rounding leaves that in doubt.
std::optional<Cholesky> refined_base_factor(const ScaledProblem& scaled, const Matrix& base);

// The quantities `rows` ΔT, regressed on a residual whose covariance is A = L L'.
RefinedRegression regress(const ScaledProblem& scaled, const Cholesky& base_factor,
                          const MatrixView& rows);

}  // namespace abic::covariance
