#include "abic/average/least_squares.h"

#include <algorithm>
#include <numbers>
#include <optional>
#include <utility>

#include "abic/core/interruption.h"
#include "abic/core/linalg.h"

namespace abic::average {
namespace {

// Levenberg-Marquardt stops when a step lowers χ² by less than this share. It only has to reach the
// bowl in which Newton's steps converge, and goes on to the tight tolerance if they do not.
constexpr double LOOSE_TOLERANCE = 1e-3;
constexpr double TIGHT_TOLERANCE = 1e-12;
// Beyond this, MINPACK's factorisations would be most of a fit's time.
constexpr Index MOST_MINPACK_PARAMETERS = 16;

// The whitener of so many points takes longer to read than to apply to a few rows, so a small
// Jacobian goes along with the residuals.
constexpr Index POINTS_BEYOND_CACHE = 400;
constexpr Index MOST_PARAMETERS_ALONG = 4;

// The criteria move at first order with the parameters, so the minimum must be known far better
// than χ² can tell. This is the distance to reach, in standard deviations.
constexpr double CONVERGED = 1e-10;
// Rounding may stop the steps from shrinking before that. They count as rounding if they are below
// the first of these, or within the second times its estimated size.
constexpr double NEGLIGIBLE_STEP = 1e-6;
constexpr double ROUNDING_MARGIN = 5;
// Each step doubles the digits, so all but a few of these are for narrow, curved valleys.
constexpr int MOST_NEWTON_STEPS = 30;

// The half-width of a Bowl, in standard deviations, and how far rounding may undercut its floor.
constexpr double BOWL_WIDTH = 0.5;
constexpr double BOWL_ROUNDING = 1e-4;
// A descent that slows to a crawl this far above a known minimum is given up.
constexpr double FAR_LOWER = 10;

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
    case Failure::hopeless:
      return "the fit was slow and was given up, since it could carry no weight";
    case Failure::undetermined:
      return "the data say nothing of a parameter that has a flat prior";
  }
  return "";
}

void LeastSquares::bind(const CompiledModel& model, const Window& window, Index points) {
  model_ = &model;
  window_ = &window;
  points_ = points;
  point_weights_.resize(0);
  whitened_at_.resize(0);
  evaluator_.bind(model.formula, window.coordinates().leftCols(points));
}

Failure LeastSquares::descend_from(const Vector& start, const Patience& patience) {
  patience_ = patience;
  if (!patience.known.empty()) {
    objective_at(start);
    if (is_in(patience.known)) return Failure::no_convergence;
  }
  const Failure failure = descend(start);
  return patience_.evaluations > 0 ? with_rounding_as_cause(failure) : Failure::no_convergence;
}

void LeastSquares::return_to(const Vector& minimum) {
  objective_at(minimum);
  update_factor();
}

double LeastSquares::objective_at(const Vector& parameters) {
  parameters_ = parameters;
  update_residuals();
  return std::isfinite(objective()) ? objective() : INFINITY;
}

double LeastSquares::solve_linear(Vector& parameters) {
  const std::vector<Index>& linear = model_->linear;
  const double before = objective_at(parameters);
  if (linear.empty() || std::isinf(before)) return before;
  const Index count = std::ssize(linear);
  const MatrixView f1 = evaluator_.jacobian();
  Matrix derivatives(count, points_);
  Vector widths(count), left(points_ + count), step;
  left.head(points_) = data_residuals();
  for (Index i = 0; i < count; ++i) {
    derivatives.row(i) = f1.row(linear[i]);
    widths[i] = model_->prior_widths[linear[i]];
    left[points_ + i] = std::exchange(residuals_[points_ + linear[i]], 0);
  }
  window_->whiten(derivatives, whitened_jacobian_);
  if (!work_factor_.compute(whitened_jacobian_.leftCols(points_), widths)) return before;
  work_factor_.solve(left, step);
  for (Index i = 0; i < count; ++i) {
    parameters[linear[i]] += work_factor_.covariance_factor().col(i).dot(step);
  }
  return left.squaredNorm() + prior_residuals().squaredNorm();
}

double LeastSquares::log_evidence() const {
  const double log_volumes = factor_.log_determinant() + window_->log_determinant(points_) +
                             2 * model_->prior_widths.array().log().sum() +
                             static_cast<double>(points_) * std::log(2 * std::numbers::pi);
  return -(objective() + log_volumes) / 2;
}

bool LeastSquares::is_on_flat_spot() const {
  return (whitened_jacobian_.topLeftCorner(model_->k(), points_).array() == 0)
      .rowwise()
      .all()
      .any();
}

Bowl LeastSquares::bowl() const {
  return {parameters_, factor_.covariance_factor().colwise().norm(), objective()};
}

bool LeastSquares::is_in(std::span<const Bowl> bowls) const {
  return std::ranges::any_of(bowls, [&](const Bowl& bowl) {
    return ((parameters_ - bowl.parameters).array().abs() <= BOWL_WIDTH * bowl.sds.array()).all() &&
           objective() > bowl.objective - BOWL_ROUNDING;
  });
}

// After a failure other than not_finite, the residuals and the factor are those of the lowest
// point.
Failure LeastSquares::descend(const Vector& start) {
  if (model_->formula.is_linear()) {
    parameters_ = start;
    return newton(Effort::thorough);
  }
  const auto approach = [&](const Vector& from, double tolerance) {
    // The geodesic descent damps by narrowing the priors, which does nothing to a flat one.
    if (from.size() <= MOST_MINPACK_PARAMETERS || !model_->flat.empty()) {
      return levenberg_marquardt(from, tolerance);
    }
    return geodesic_descent(from, tolerance, tolerance == TIGHT_TOLERANCE);
  };
  Failure failure = approach(start, LOOSE_TOLERANCE);
  if (failure != Failure::none) return failure;
  const Vector near = parameters_;
  const double reached = patience_.known.empty() ? 0 : objective_at(near);
  if (newton(Effort::quick) == Failure::none) return Failure::none;
  const auto is_far_lower = [&](const Bowl& bowl) { return bowl.objective < reached - FAR_LOWER; };
  if (std::ranges::any_of(patience_.known, is_far_lower)) {
    patience_.evaluations = 0;
    return Failure::no_convergence;
  }

  failure = approach(near, TIGHT_TOLERANCE);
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
  const MatrixView values = evaluator_.values(parameters_);
  // One stage of a fit often begins where the last ended, and whitening is most of a large one.
  if (whitened_at_.size() == 0 || whitened_at_ != parameters_) {
    misfit_ = window_->mean().head(points_).transpose() - values;
    if (points_ < POINTS_BEYOND_CACHE || parameters_.size() > MOST_PARAMETERS_ALONG) {
      window_->whiten(misfit_, whitened_residuals_);
    } else {
      Matrix both(1 + parameters_.size(), points_);
      both << misfit_, evaluator_.jacobian();
      window_->whiten(both, whitened_residuals_);
    }
    whitened_at_ = parameters_;
  }
  residuals_.resize(points_ + parameters_.size());
  residuals_.head(points_) = whitened_residuals_.row(0).head(points_);
  residuals_.tail(parameters_.size()) =
      (model_->prior_means - parameters_).cwiseQuotient(model_->prior_widths);
}

// At the parameters of the last update_residuals(), like update_factor().
void LeastSquares::whiten_jacobian() {
  // The evaluator's second derivatives go on from this call, even where J is already whitened.
  const MatrixView jacobian = evaluator_.jacobian();
  if (whitened_residuals_.rows() == 1) return window_->whiten(jacobian, whitened_jacobian_);
  whitened_jacobian_ = whitened_residuals_.bottomRows(jacobian.rows());
}

bool LeastSquares::update_factor() {
  whiten_jacobian();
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
