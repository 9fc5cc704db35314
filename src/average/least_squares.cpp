#include "abic/average/least_squares.h"

#include <optional>

#include "abic/core/interruption.h"
#include "abic/core/linalg.h"
#include "abic/core/random.h"

namespace abic::average {
namespace {

// Levenberg-Marquardt stops when a step lowers χ² by less than this share. It only has to reach the
// bowl in which Newton's steps converge, and goes on to the tight tolerance if they do not.
constexpr double LOOSE_TOLERANCE = 1e-3;
constexpr double TIGHT_TOLERANCE = 1e-12;

// The criteria move at first order with the parameters, so the minimum must be known far better
// than χ² can tell. This is the distance to reach, in standard deviations.
constexpr double CONVERGED = 1e-10;
// Rounding may stop the steps from shrinking before that. They count as rounding if they are below
// the first of these, or within the second times its estimated size.
constexpr double NEGLIGIBLE_STEP = 1e-6;
constexpr double ROUNDING_MARGIN = 5;
// Each step doubles the digits, so all but a few of these are for narrow, curved valleys.
constexpr int MOST_NEWTON_STEPS = 30;

constexpr int OTHER_STARTS = 16;

}  // namespace

std::string_view describe(Failure failure) {
  switch (failure) {
    case Failure::none:
      break;
    case Failure::not_finite:
      return "the formula or its derivatives are not finite";
    case Failure::no_convergence:
      return "the fit did not converge";
    case Failure::no_minimum:
      return "the Hessian is not positive definite";
    case Failure::observable_not_finite:
      return "an observable is not finite at the best fit";
    case Failure::data_too_precise:
      return "rounding in the formula exceeds 1% of the data's errors; subtract large offsets from "
             "the data, the variables and the parameters";
    case Failure::ill_conditioned:
      return "rounding exceeds 1% of the errors, because the data hardly tell some parameters "
             "apart; narrow their priors, or centre the variables";
  }
  return "";
}

void LeastSquares::bind(const CompiledModel& model, const Window& window, Index points) {
  model_ = &model;
  window_ = &window;
  points_ = points;
  point_weights_ = window.point_weights(points);
  evaluator_.bind(model.formula, window.coordinates().leftCols(points));
}

Failure LeastSquares::fit(const CompiledModel& model, const Window& window, Index points) {
  bind(model, window, points);
  const Failure first_failure = descend_from(model.prior_means);
  if (first_failure == Failure::none || model.formula.is_linear()) return first_failure;

  // A minimum that rounding spoils may still be the true one, and a higher one cannot stand in.
  const bool is_spoilt =
      first_failure == Failure::data_too_precise || first_failure == Failure::ill_conditioned;
  double lowest = is_spoilt ? residuals_.squaredNorm() - 1 : INFINITY;
  std::optional<Vector> best_start;
  for (int attempt = 0; attempt < OTHER_STARTS; ++attempt) {
    const Vector offsets = RandomStream{0, Purpose::starts}.normals(attempt, parameters_.size());
    // From one prior width down to a thousandth, since a vague prior may reach far into overflow.
    const double reach = std::pow(0.1, attempt % 4);
    const Vector start = model.prior_means + reach * model.prior_widths.cwiseProduct(offsets);
    if (descend_from(start) == Failure::none && residuals_.squaredNorm() < lowest) {
      lowest = residuals_.squaredNorm();
      best_start = start;
    }
  }
  return best_start ? descend_from(*best_start) : first_failure;
}

Failure LeastSquares::descend_from(const Vector& start) {
  return with_rounding_as_cause(descend(start));
}

// After a failure other than not_finite, the residuals and the factor are those of the lowest
// point.
Failure LeastSquares::descend(const Vector& start) {
  if (model_->formula.is_linear()) {
    parameters_ = start;
    return newton(Effort::thorough);
  }
  Failure failure = levenberg_marquardt(start, LOOSE_TOLERANCE);
  if (failure != Failure::none || newton(Effort::quick) == Failure::none) return failure;

  failure = levenberg_marquardt(start, TIGHT_TOLERANCE);
  if (failure != Failure::none) return failure;
  const Vector lowest = parameters_;
  failure = newton(Effort::thorough);
  if (failure == Failure::none) return failure;

  parameters_ = lowest;
  update_residuals();
  if (!update_factor()) return Failure::not_finite;
  return model_->formula.has_kinks() ? descend_to_kink() : failure;
}

void LeastSquares::update_residuals() {
  misfit_ = window_->mean().head(points_).transpose() - evaluator_.values(parameters_);
  window_->whiten(misfit_, whitened_residuals_);
  residuals_.resize(points_ + parameters_.size());
  residuals_.head(points_) = whitened_residuals_.row(0).head(points_);
  residuals_.tail(parameters_.size()) =
      (model_->prior_means - parameters_).cwiseQuotient(model_->prior_widths);
}

// Factors the Jacobian at the parameters of the last update_residuals().
bool LeastSquares::update_factor() {
  window_->whiten(evaluator_.jacobian(), whitened_jacobian_);
  has_curvature_ = false;
  return factor_.compute(whitened_jacobian_.leftCols(points_), model_->prior_widths);
}

MatrixView LeastSquares::second_derivatives(const Matrix& directions, Index row) {
  return evaluator_.second_derivatives(
      {&directions(row, 0), &directions(row, 0) + directions.cols()});
}

// Half the Hessian is R'R - q·F2. In the factor's coordinates that is I - V (q·F2) V', which is
// near the identity however ill-conditioned R is, so a Cholesky factorisation loses nothing.
Failure LeastSquares::factor_hessian() {
  const Matrix& directions = factor_.covariance_factor();
  const Index count = directions.rows();
  window_->unwhiten(data_residuals().transpose(), pull_);
  const auto q = pull_.row(0).head(points_);
  Matrix hessian = Matrix::Identity(count, count);
  for (Index j = 0; j < count; ++j) {
    const MatrixView f2 = second_derivatives(directions, j);
    // Only the lower triangle is needed, and row i of V ends at column i.
    for (Index a = 0; a <= j; ++a) {
      const double pulled = f2.row(a).dot(q);
      for (Index i = a; i <= j; ++i) hessian(j, i) -= directions(i, a) * pulled;
    }
  }
  if (!std::isfinite(hessian.sum())) return Failure::not_finite;
  const std::optional<Cholesky> cholesky = Cholesky::of(std::move(hessian));
  if (!cholesky) return Failure::no_minimum;
  hessian_whitener_ = cholesky->whitener();
  has_curvature_ = true;
  return Failure::none;
}

// With the Gauss-Newton step z, Newton's is (U V)' U z, and its length in standard deviations is
// |U z|. The Hessian takes its q from the residuals after the step z. At the minimum they are the
// same, but nearby they lack the error that would swamp the curvature along a vague direction.
Failure LeastSquares::newton(Effort effort) {
  const bool is_linear = model_->formula.is_linear();
  double last_distance = INFINITY;
  double ceiling = INFINITY;
  bool keeps_hessian = false;
  Vector step;
  for (int iteration = 1; iteration <= MOST_NEWTON_STEPS; ++iteration) {
    throw_if_stopped();
    update_residuals();
    const double total = residuals_.squaredNorm();
    if (!std::isfinite(total)) return Failure::not_finite;
    // The steps are not damped, so they could end in another, higher minimum.
    if (iteration == 1) ceiling = total + MOST_ROUNDING * (1 + total);
    const bool is_last = iteration == MOST_NEWTON_STEPS && effort == Effort::thorough;
    const double last_determinant = is_last ? factor_.log_determinant() : NAN;
    if ((iteration == 1 || !is_linear) && !update_factor()) return Failure::not_finite;
    factor_.solve(residuals_, step);
    if (!is_linear) {
      // With the last Hessian, a step errs by about its length times that of the last step. If that
      // is negligible, the next iteration will be the last, and only it needs the Hessian anew.
      const double length = step.norm();
      keeps_hessian = !keeps_hessian && !is_last && length > CONVERGED &&
                      length * last_distance < CONVERGED / 10;
      const Failure failure = keeps_hessian ? Failure::none : factor_hessian();
      if (failure != Failure::none) return failure;
      step = hessian_whitener_.lazyProduct(step).eval();
    }

    const double distance = step.norm();
    const bool has_stalled = !(distance < last_distance);
    double tolerance = CONVERGED;
    if (has_stalled) {
      const Rounding noise = rounding();
      const double expected = std::sqrt(step.size()) * (noise.of_values + noise.of_jacobian);
      tolerance = std::clamp(ROUNDING_MARGIN * expected, NEGLIGIBLE_STEP, MOST_ROUNDING);
    }
    // A formula may cancel within itself, which no estimate sees. So in the end any small step will
    // do, provided that the errors have settled.
    if (is_last && std::abs(factor_.log_determinant() - last_determinant) < MOST_ROUNDING) {
      tolerance = MOST_ROUNDING;
    }
    if (distance < tolerance && !keeps_hessian) {
      return residuals_.squaredNorm() <= ceiling ? Failure::none : Failure::no_convergence;
    }
    if (has_stalled && !keeps_hessian && effort == Effort::quick) break;

    last_distance = distance;
    if (!is_linear) step = hessian_whitener_.transpose().lazyProduct(step).eval();
    parameters_ += factor_.covariance_factor().transpose().lazyProduct(step);
  }
  return Failure::no_convergence;
}

}  // namespace abic::average
