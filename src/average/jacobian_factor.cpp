#include "abic/average/jacobian_factor.h"

#include "abic/core/safe_norm.h"

namespace abic::average {

// Modified Gram-Schmidt. For least squares it is as stable as Householder's method (Björck, 1967),
// but it does not depend on the order of the points or the scales of the parameters, and it gives Q
// itself, which the corrections need. The operations that turn the Jacobian into Q' turn the
// identity into V.
bool JacobianFactor::compute(const MatrixView& jacobian, const Vector& prior_widths) {
  const Index count = jacobian.rows();
  const Index points = jacobian.cols();
  basis_.setZero(count, points + count);
  basis_.leftCols(points) = jacobian;
  basis_.rightCols(count).diagonal() = prior_widths.cwiseInverse();
  covariance_factor_.setIdentity(count, count);
  for (Index a = 0; a < count; ++a) {
    // The priors of later parameters have no part in this row.
    auto unit = basis_.row(a).head(points + a + 1);
    auto direction = covariance_factor_.row(a).head(a + 1);
    const double length = safe_norm(unit);
    if (!std::isfinite(length)) return false;
    unit /= length;
    direction /= length;
    for (Index later = a + 1; later < count; ++later) {
      auto row = basis_.row(later).head(unit.size());
      const double overlap = row.dot(unit);
      row -= overlap * unit;
      covariance_factor_.row(later).head(a + 1) -= overlap * direction;
    }
  }
  return true;
}

// Rounding keeps Q from being quite orthogonal, so this takes out one row at a time, as if b were
// one more column of the Jacobian, and then goes back for what the later rows have put in again.
void JacobianFactor::solve(Vector& residuals, Vector& step) const {
  const Index count = basis_.rows();
  step.setZero(count);
  const auto take_out = [&](Index a) {
    const double overlap = basis_.row(a).dot(residuals);
    step[a] += overlap;
    residuals -= overlap * basis_.row(a).transpose();
  };
  for (Index a = 0; a < count; ++a) take_out(a);
  for (Index a = count - 2; a >= 0; --a) take_out(a);
}

double JacobianFactor::log_determinant() const {
  return -2 * covariance_factor_.diagonal().array().log().sum();
}

}  // namespace abic::average
