// The orthogonal factorisation of a fit's Jacobian, with the priors as k more points:
//
//     [ J ]
//     [ D ] = Q R,   where D² = P, Q'Q = I and R is upper triangular.
//
// Then J'J + P = R'R, but forming that would square the condition number. With V = R⁻ᵀ the
// covariance is C = V'V, and in the coordinates z of a step V'z it is the identity: each row of V
// is a step of one standard deviation, independent of the others.
#pragma once

#include "abic/core/matrix.h"

namespace abic::average {

class JacobianFactor {
 public:
  // `jacobian` is J', with one parameter to a row. False if the factors are not finite.
  bool compute(const MatrixView& jacobian, const Vector& prior_widths);

  // Takes the d + k residuals b at some parameters. Returns in `step` the Gauss-Newton step,
  // z = Q'b, and leaves in `residuals` what a linear model would leave after it, b - Q z.
  void solve(Vector& residuals, Vector& step) const;

  // V, which is lower triangular.
  const Matrix& covariance_factor() const { return covariance_factor_; }
  // Q', which is k × (d + k). Its first d columns are V J', and the rest are V D.
  const Matrix& basis() const { return basis_; }
  // ln det(J'J + P).
  double log_determinant() const;
  // tr(P C) over the first k parameters: how many are fixed by their priors, not by the data.
  double prior_trace(Index k) const {
    return basis_.rightCols(basis_.rows()).leftCols(k).squaredNorm();
  }

 private:
  Matrix basis_;
  Matrix covariance_factor_;
};

}  // namespace abic::average
