// Minima on a kink of abs(), as when the best break of a broken line lies on a data point. The
// gradient vanishes on neither side of it, so Newton's steps jump to and fro, and
// Levenberg-Marquardt stops where it first meets the kink, short of the lowest point along it.
//
// BFGS with a weak Wolfe line search goes on: it learns the kink as an ever larger curvature, and
// converges in the other directions (Lewis and Overton, 2013).
#include <functional>
#include <optional>

#include "abic/average/least_squares.h"
#include "abic/core/interruption.h"
#include "abic/core/random.h"

namespace abic::average {
namespace {

// Wolfe's conditions: a step must gain this share of what the gradient promises, and end where the
// descent is less steep by this factor.
constexpr double SUFFICIENT_DECREASE = 1e-4;
constexpr double FLATTENING = 0.5;
// Enough to halve a step down to its last digit.
constexpr int MOST_TRIALS = 60;
// Convergence is linear, at a rate that falls with the dimension.
constexpr Index STEPS_PER_PARAMETER = 200;
// The promised fall of χ²/2 at which BFGS stops, and that at which rounding may stop it.
constexpr double CONVERGED = 1e-14;
constexpr double CONVERGED_TO_ROUNDING = 1e-6;

// Distances from the kink, in standard deviations: BFGS cannot start on it; a point this near
// stands for one side of it; and the Jacobian must be the same this far away.
constexpr double START_OFFSET = 1e-2;
constexpr double BESIDE = 1e-6;
constexpr double FARTHER = 1e-4;

struct Trial {
  Vector position;
  double value = 0;
  Vector gradient;
};

using Objective = std::function<Trial(const Vector& position)>;

std::optional<Trial> line_search(const Objective& objective, const Trial& from,
                                 const Vector& direction) {
  const double descent = from.gradient.dot(direction);
  double too_short = 0;
  double too_long = INFINITY;
  double length = 1;
  for (int attempt = 0; attempt < MOST_TRIALS; ++attempt) {
    Trial trial = objective(from.position + length * direction);
    if (!(trial.value < from.value + SUFFICIENT_DECREASE * length * descent)) {
      too_long = length;
    } else if (trial.gradient.dot(direction) < FLATTENING * descent) {
      too_short = length;
    } else {
      return trial;
    }
    length = std::isinf(too_long) ? 2 * length : (too_short + too_long) / 2;
  }
  return std::nullopt;
}

// The Hessian on either side of a kink should be near the identity.
std::optional<Vector> minimise_by_bfgs(const Objective& objective, const Vector& start) {
  const Index size = start.size();
  Trial here = objective(start);
  // F, where F F' is the inverse Hessian. In this form rounding cannot make that indefinite.
  Matrix inverse_factor = Matrix::Identity(size, size);
  double promised = INFINITY;
  for (Index step = 0; step < STEPS_PER_PARAMETER * size; ++step) {
    throw_if_stopped();
    const Vector downhill = -inverse_factor.transpose() * here.gradient;
    promised = downhill.squaredNorm();
    if (!(promised > CONVERGED)) break;
    std::optional<Trial> next = line_search(objective, here, inverse_factor * downhill);
    if (!next) break;
    // The update F += s (w / sqrt(s'y) - F'y / s'y)', with the step s = F w times its length and w
    // a unit vector, makes F F' take the change y of the gradient to s.
    const Vector s = next->position - here.position;
    const Vector y = next->gradient - here.gradient;
    const double curvature = s.dot(y);
    const Vector change =
        downhill.normalized() / std::sqrt(curvature) - inverse_factor.transpose() * y / curvature;
    inverse_factor += s * change.transpose();
    here = std::move(*next);
  }
  if (!(promised < CONVERGED_TO_ROUNDING)) return std::nullopt;
  return here.position;
}

}  // namespace

// It starts from the current parameters, and works in the coordinates of their factor.
Failure LeastSquares::descend_to_kink() {
  const Vector origin = parameters_;
  const Matrix directions = factor_.covariance_factor();
  const auto half_chi2 = [&](const Vector& position) {
    parameters_ = origin + directions.transpose() * position;
    update_residuals();
    window_->whiten(evaluator_.jacobian(), whitened_jacobian_);
    const Vector downhill = whitened_jacobian_.leftCols(points_) * data_residuals() +
                            prior_residuals().cwiseQuotient(model_->prior_widths);
    return Trial{position, residuals_.squaredNorm() / 2, -directions * downhill};
  };
  const Vector start = START_OFFSET * RandomStream{0, Purpose::starts}.normals(0, origin.size());
  const std::optional<Vector> found = minimise_by_bfgs(half_chi2, start);
  const Vector lowest = found ? Vector(origin + directions.transpose() * *found) : origin;

  // The way along the kink may have led off it, to a smooth minimum.
  parameters_ = lowest;
  if (found && newton(Effort::quick) == Failure::none) return Failure::none;
  parameters_ = lowest;
  update_residuals();
  if (!update_factor()) return Failure::not_finite;
  return found ? choose_side_of_kink() : Failure::no_convergence;
}

// Each side has its own Jacobian, and rounding should not choose between them. This takes the one
// with the wider errors. Σ is left as C, since there is no Hessian here.
Failure LeastSquares::choose_side_of_kink() {
  const Vector kink = parameters_;
  Vector step;
  factor_.solve(residuals_, step);
  // The Gauss-Newton step of one side leads across to the other.
  const Vector across = factor_.covariance_factor().transpose() * step.normalized();
  const auto move_to = [&](double distance) {
    parameters_ = kink + distance * across;
    update_residuals();
    return update_factor() ? factor_.log_determinant() : NAN;
  };
  const double behind = move_to(-BESIDE);
  const double side = move_to(BESIDE) < behind ? 1 : -1;
  // At a cusp, as of sqrt(abs(a)), the Jacobian has no limit, and the errors would mean nothing.
  const double farther = move_to(side * FARTHER);
  const double beside = move_to(side * BESIDE);
  return std::abs(farther - beside) < 2 * MOST_ROUNDING ? Failure::none : Failure::not_finite;
}

}  // namespace abic::average
