// How far rounding moves a fit, from the sizes of the numbers that cancel in it. An error e at one
// point adds e times the point's weight to the whitened residuals.
#include "abic/average/least_squares.h"
#include "abic/core/safe_norm.h"

namespace abic::average {
namespace {

// The root mean square relative error of a number that has been rounded once or twice.
constexpr double ROUNDING_ERROR = 0x1p-54;

// How far residuals of more than one standard deviation magnify an error in the derivatives.
double leverage_of(double chi2, Index points) {
  return std::sqrt(std::max(1.0, chi2 / static_cast<double>(points)));
}

}  // namespace

// f is uncertain in its own last digit, and in that of each term F1_a a. Column a of J is uncertain
// by the last digit of F1_a, and V magnifies that where the columns nearly cancel.
LeastSquares::Rounding LeastSquares::rounding() {
  if (point_weights_.size() == 0) point_weights_ = window_->point_weights(points_);
  const MatrixView f1 = evaluator_.jacobian();
  const auto weights = point_weights_.transpose();
  const auto f = window_->mean().head(points_).transpose() - misfit_.row(0);
  double value_squares = f.cwiseProduct(weights).squaredNorm();
  double jacobian_squares = 0;
  for (Index a = 0; a < f1.rows(); ++a) {
    const double size = safe_norm(f1.row(a).cwiseProduct(weights));
    value_squares += (size * parameters_[a]) * (size * parameters_[a]);
    jacobian_squares += (size * factor_.covariance_factor().col(a)).squaredNorm();
  }
  return {ROUNDING_ERROR * std::sqrt(value_squares / static_cast<double>(points_)),
          ROUNDING_ERROR * std::sqrt(jacobian_squares) * leverage_of(chi2(), points_)};
}

// The effect on the Hessian and the corrections, given the row m = F2_ab Σ_ab. It is large where
// the model bends far within one standard deviation, as a*b does under vague priors.
double LeastSquares::rounding_through(const Matrix& m) const {
  const double size = safe_norm(m.row(0).cwiseProduct(point_weights_.transpose()));
  return ROUNDING_ERROR * size * leverage_of(chi2(), points_);
}

// Turns a descent's outcome into a failure that names rounding, if that is too large at its end.
Failure LeastSquares::with_rounding_as_cause(Failure failure) {
  if (failure == Failure::not_finite) return failure;
  const Rounding noise = rounding();
  if (!(noise.of_jacobian <= MOST_ROUNDING)) return Failure::ill_conditioned;
  if (!(noise.of_values <= MOST_ROUNDING)) return Failure::data_too_precise;
  if (failure == Failure::none) return failure;

  // There is no Σ, so C stands in for it.
  const Matrix& directions = factor_.covariance_factor();
  Matrix m = Matrix::Zero(1, points_);
  for (Index j = 0; j < directions.rows(); ++j) {
    const MatrixView f2 = second_derivatives(directions, j);
    m += directions.row(j).lazyProduct(f2);
  }
  return rounding_through(m) > MOST_ROUNDING ? Failure::ill_conditioned : failure;
}

}  // namespace abic::average
