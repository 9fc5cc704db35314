#include "abic/average/least_squares.h"

#include <cminpack.h>

#include "abic/core/linalg.h"
#include "abic/core/random.h"

namespace abic::average {
namespace {

// Levenberg-Marquardt only has to reach the bowl in which Newton's steps converge. It goes on to
// the tight tolerance if they do not.
constexpr double LOOSE_TOLERANCE = 1e-3;
constexpr double TIGHT_TOLERANCE = 1e-12;
constexpr int MOST_EVALUATIONS = 20'000;
// Stands for a residual that overflowed, so that the trial step is rejected.
constexpr double HUGE_RESIDUAL = 1e150;

// The criteria move at first order with the parameters, so the minimum must be known far better
// than χ² can tell. These are squared distances from it, in standard deviations: the one to reach,
// and the one to accept where rounding stops the descent, as with data of ten digits.
constexpr double CONVERGED = 1e-20;
constexpr double CONVERGED_TO_ROUNDING = 1e-8;
constexpr int MOST_NEWTON_STEPS = 20;

constexpr int OTHER_STARTS = 16;

}  // namespace

std::string_view describe(Failure failure) {
  constexpr std::string_view CAUSES[] = {
      "", "the formula or its derivatives are not finite", "the fit did not converge",
      "the Hessian is not positive definite", "an observable is not finite at the best fit"};
  return CAUSES[static_cast<int>(failure)];
}

Failure LeastSquares::fit(const CompiledModel& model, const Window& window, Index points) {
  model_ = &model;
  window_ = &window;
  points_ = points;
  precisions_ = model.prior_widths.array().square().inverse();
  evaluator_.bind(model.formula, window.coordinates().leftCols(points));
  const Failure first_failure = descend_from(model.prior_means);
  if (first_failure == Failure::none) return first_failure;

  std::optional<Vector> best;
  double lowest = INFINITY;
  for (int attempt = 0; attempt < OTHER_STARTS; ++attempt) {
    const Vector offsets = RandomStream{0, Purpose::starts}.normals(attempt, precisions_.size());
    // From one prior width down to a thousandth, since a vague prior may reach far into overflow.
    const double reach = std::pow(0.1, attempt % 4);
    const Vector start = model.prior_means + reach * model.prior_widths.cwiseProduct(offsets);
    if (descend_from(start) == Failure::none && chi2() + prior_chi2() < lowest) {
      lowest = chi2() + prior_chi2();
      best = parameters_;
    }
  }
  if (!best) return first_failure;
  parameters_ = *best;
  return newton();
}

double LeastSquares::prior_chi2() const {
  return precisions_.dot((parameters_ - model_->prior_means).cwiseAbs2());
}

Matrix LeastSquares::covariance_root() const {
  if (model_->formula.is_linear()) return sigma_root_;
  Matrix curvature = normal_;
  curvature.diagonal() += precisions_;
  const std::optional<Cholesky> factor = Cholesky::of(std::move(curvature));
  return factor ? factor->whitener() : Matrix::Constant(normal_.rows(), normal_.cols(), NAN);
}

Failure LeastSquares::descend_from(const Vector& start) {
  if (model_->formula.is_linear()) {
    parameters_ = start;
    return newton();
  }
  Failure failure = Failure::none;
  for (const double tolerance : {LOOSE_TOLERANCE, TIGHT_TOLERANCE}) {
    failure = levenberg_marquardt(start, tolerance);
    if (failure != Failure::none) break;
    failure = newton();
    if (failure == Failure::none) break;
  }
  return failure;
}

void LeastSquares::update_residuals() {
  misfit_ = window_->mean().head(points_).transpose() - evaluator_.values(parameters_);
  window_->whiten(misfit_, residuals_);
}

// MINPACK's residuals are the model less the data, and then the parameters less their priors.
int LeastSquares::supply_minpack(void* self, int rows, int count, const double* parameters,
                                 double* residuals, double* jacobian, int stride, int wanted) {
  LeastSquares& fit = *static_cast<LeastSquares*>(self);
  const Vector& widths = fit.model_->prior_widths;
  if (wanted == 1) {
    fit.parameters_ = Vector::Map(parameters, count);
    fit.update_residuals();
    auto all = Vector::Map(residuals, rows);
    all.head(fit.points_) = -fit.residuals();
    all.tail(count) = (fit.parameters_ - fit.model_->prior_means).cwiseQuotient(widths);
    if (!std::isfinite(all.squaredNorm())) all.setConstant(HUGE_RESIDUAL);
    return 0;
  }
  // It asks for the Jacobian only where it last asked for the residuals.
  fit.window_->whiten(fit.evaluator_.slopes(), fit.jacobian_);
  auto all = Matrix::Map(jacobian, count, stride);
  all.leftCols(fit.points_) = fit.jacobian();
  all.rightCols(count) = widths.cwiseInverse().asDiagonal();
  return residuals[0] != HUGE_RESIDUAL && std::isfinite(all.sum()) ? 0 : -1;
}

Failure LeastSquares::levenberg_marquardt(const Vector& start, double tolerance) {
  const auto count = static_cast<int>(start.size());
  const int rows = static_cast<int>(points_) + count;
  const Index needed = Index{rows} * (count + 2) + Index{6} * count;
  if (minpack_numbers_.size() < needed) minpack_numbers_.resize(needed);
  minpack_pivots_.resize(count);
  double* next = minpack_numbers_.data();
  const auto take = [&](Index size) { return std::exchange(next, next + size); };

  auto parameters = Vector::Map(take(count), count), scales = Vector::Map(take(count), count);
  parameters = start;
  scales = model_->prior_widths.cwiseInverse();
  // MINPACK's mode for the caller's scales, and its usual bound on the first step.
  const int given_scales = 2;
  const double first_step = 100;
  int evaluations = 0, jacobians = 0;
  const int status =
      lmder(supply_minpack, this, rows, count, parameters.data(), take(rows),
            take(Index{rows} * count), rows, tolerance, 1e-8, 1e-8, MOST_EVALUATIONS, scales.data(),
            given_scales, first_step, 0, &evaluations, &jacobians, minpack_pivots_.data(),
            take(count), take(count), take(count), take(count), take(rows));
  parameters_ = parameters;
  return status < 0 ? Failure::not_finite : Failure::none;
}

Failure LeastSquares::newton() {
  double last_distance = INFINITY;
  Vector descent, whitened;
  for (int step = 0; step < MOST_NEWTON_STEPS; ++step) {
    update_residuals();
    const std::vector<std::pair<int, int>>& pairs = model_->formula.pairs();
    // A linear model's derivatives never change.
    if (step == 0 || !model_->formula.is_linear()) {
      window_->whiten(evaluator_.slopes(), jacobian_);
      curvatures_ = &evaluator_.curvatures();
      normal_ = jacobian().lazyProduct(jacobian().transpose());
      Matrix hessian = normal_;
      hessian.diagonal() += precisions_;
      window_->unwhiten(residuals(), pull_);
      for (Index i = 0; i < std::ssize(pairs); ++i) {
        hessian(pairs[i].second, pairs[i].first) -=
            curvatures_->row(i).dot(pull_.row(0).head(points_));
      }
      if (!std::isfinite(hessian.sum() + chi2())) return Failure::not_finite;
      const std::optional<Cholesky> factor = Cholesky::of(std::move(hessian));
      if (!factor) return Failure::no_minimum;
      sigma_root_ = factor->whitener();
    }
    descent = jacobian().lazyProduct(residuals().transpose()) -
              precisions_.cwiseProduct(parameters_ - model_->prior_means);
    whitened = sigma_root_.lazyProduct(descent);
    const double distance = whitened.squaredNorm();
    if (distance < CONVERGED) return Failure::none;
    const bool is_last = !(distance < last_distance) || step + 1 == MOST_NEWTON_STEPS;
    if (is_last && distance < CONVERGED_TO_ROUNDING) return Failure::none;
    if (is_last) break;
    last_distance = distance;
    parameters_ += sigma_root_.transpose().lazyProduct(whitened);
  }
  return Failure::no_convergence;
}

}  // namespace abic::average
