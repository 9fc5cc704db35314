// Levenberg-Marquardt with geodesic acceleration (Transtrum and Sethna, 2012), for large fits. Each
// step bends with the model's second derivative along it, and so follows the curved valleys of a
// sum of many exponentials in half the steps that MINPACK takes, at a third of the cost of each.
//
// A step v is damped by λ |D v|². That is the Gauss-Newton step under priors which are narrower by
// √(1 + λ), so a JacobianFactor gives it.
#include <algorithm>

#include "abic/average/least_squares.h"
#include "abic/core/interruption.h"

namespace abic::average {
namespace {

// The first λ, as a share of |J D⁻¹|², which is about the least that would damp every direction.
constexpr double FIRST_DAMPING = 1e-5;
// Far below one, λ has no effect beside the priors, so a setback raises it from here at least.
constexpr double LEAST_RAISED_DAMPING = 0.05;
// A step is refused if its bend is longer than this share of it.
constexpr double LARGEST_BEND = 0.5;
// The least share of the promised fall that a step must give.
constexpr double LEAST_GAIN = 1e-4;
// A promise below this share of χ² is lost in its rounding.
constexpr double ROUNDING_SHARE = 1e-14;

// What λ is multiplied by after a step that gave this share of the promised fall.
double damping_factor(double gain) {
  if (gain > 0.75) return 0.2;
  return gain > 0.25 ? 1 : 2;
}

}  // namespace

// From the point of the evaluator and of `whitened_jacobian_`, where the residuals are these.
LeastSquares::BentStep LeastSquares::bent_step(Vector residuals, double damping) {
  const Vector& widths = model_->prior_widths;
  const double narrowing = 1 / std::sqrt(1 + damping);
  if (!work_factor_.compute(whitened_jacobian_.leftCols(points_), narrowing * widths)) return {};
  Vector whitened_step;
  const auto step_for = [&](Vector& wanted) -> Vector {
    work_factor_.solve(wanted, whitened_step);
    return work_factor_.covariance_factor().transpose().lazyProduct(whitened_step);
  };
  residuals.tail(widths.size()) *= narrowing;
  const Vector straight = step_for(residuals);
  const double length = straight.cwiseQuotient(widths).norm();
  const double promise = whitened_step.squaredNorm() + damping * length * length;

  const MatrixView f2 =
      evaluator_.second_derivatives({straight.data(), straight.data() + straight.size()});
  Matrix curvature;
  window_->whiten(straight.transpose().lazyProduct(f2), curvature);
  residuals.setZero();
  residuals.head(points_) = -0.5 * curvature.row(0).head(points_);
  const Vector bend = step_for(residuals);
  if (!bend.allFinite()) return {straight, promise, true};
  return {straight + bend, promise, bend.cwiseQuotient(widths).norm() <= LARGEST_BEND * length};
}

Failure LeastSquares::geodesic_descent(const Vector& start, double tolerance, bool is_near) {
  Vector here = start;
  double lowest = objective_at(here);
  double damping = NAN, growth = 3;
  bool has_moved = true;
  while (std::isfinite(lowest)) {
    throw_if_stopped();
    if (is_in(patience_.known)) patience_.evaluations = 0;
    if (--patience_.evaluations <= 0) return Failure::no_convergence;
    const MatrixView jacobian = evaluator_.jacobian();
    if (has_moved) window_->whiten(jacobian, whitened_jacobian_);
    if (std::isnan(damping)) {
      const Vector sizes = whitened_jacobian_.leftCols(points_).rowwise().norm();
      damping =
          is_near ? 1 : FIRST_DAMPING * sizes.cwiseProduct(model_->prior_widths).squaredNorm();
    }
    const BentStep step = bent_step(residuals_, damping);
    if (!std::isfinite(step.promise)) break;
    if (step.promise <= ROUNDING_SHARE * lowest) return Failure::none;

    const double fall = step.is_sound ? lowest - objective_at(here + step.change) : 0;
    has_moved = fall > LEAST_GAIN * step.promise;
    if (!has_moved) {
      if (step.is_sound) objective_at(here);
      damping = std::max(damping, LEAST_RAISED_DAMPING) * growth;
      growth *= 2;
      continue;
    }
    // A small step says little while it is heavily damped.
    const double least_fall = tolerance * lowest * (damping < 1 ? 1 : 1e-3);
    if (std::max(fall, step.promise) < least_fall) return Failure::none;
    here = parameters_;
    lowest = objective();
    damping *= damping_factor(fall / step.promise);
    growth = 3;
  }
  return Failure::not_finite;
}

}  // namespace abic::average
