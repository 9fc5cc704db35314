// The descent from a start to the neighbourhood of a minimum, by MINPACK's lmder.
#include <cminpack.h>

#include <utility>

#include "abic/average/least_squares.h"
#include "abic/core/interruption.h"

namespace abic::average {
namespace {

// Stands for a residual that overflowed, so that the trial step is rejected.
constexpr double HUGE_RESIDUAL = 1e150;
// It stops where the residuals are this near to orthogonal to each column of the Jacobian.
constexpr double GRADIENT_TOLERANCE = 1e-8;
// MINPACK compares a step with the parameters' size, which says nothing of their errors.
constexpr double STEP_TOLERANCE = 0;
// MINPACK's usual bound on the first step, and its codes.
constexpr double FIRST_STEP = 100;
constexpr int SCALES_ARE_GIVEN = 2;
constexpr int RESIDUALS_ARE_WANTED = 1;
constexpr int GO_ON = 0;
constexpr int STOP = -1;

}  // namespace

// MINPACK's residuals are the negatives of ours, so that [J; D] is their Jacobian.
int LeastSquares::supply_minpack(void* self, int rows, int count, const double* parameters,
                                 double* residuals, double* jacobian, int stride, int wanted) {
  LeastSquares& fit = *static_cast<LeastSquares*>(self);
  if (wanted == RESIDUALS_ARE_WANTED) {
    fit.parameters_ = Vector::Map(parameters, count);
    fit.update_residuals();
    auto all = Vector::Map(residuals, rows);
    all = -fit.residuals_;
    if (!std::isfinite(all.squaredNorm())) all.setConstant(HUGE_RESIDUAL);
    return GO_ON;
  }
  try {
    throw_if_stopped();
  } catch (...) {
    fit.interruption_ = std::current_exception();
    return STOP;
  }
  // It asks for the Jacobian only where it last asked for the residuals.
  if (fit.is_in(fit.patience_.known)) {
    fit.patience_.evaluations = 0;
    return STOP;
  }
  fit.whiten_jacobian();
  auto all = Matrix::Map(jacobian, count, stride);
  all.leftCols(fit.points_) = fit.whitened_jacobian_.leftCols(fit.points_);
  all.rightCols(count) = fit.model_->prior_widths.cwiseInverse().asDiagonal();
  return residuals[0] != HUGE_RESIDUAL && std::isfinite(all.sum()) ? GO_ON : STOP;
}

Failure LeastSquares::levenberg_marquardt(const Vector& start, double tolerance) {
  const auto count = static_cast<int>(start.size());
  const int rows = static_cast<int>(points_) + count;
  // MINPACK's arrays: the Jacobian, two with a number for each row, and six for each parameter.
  const Index needed = Index{rows} * (count + 2) + Index{6} * count;
  if (minpack_numbers_.size() < needed) minpack_numbers_.resize(needed);
  minpack_pivots_.resize(count);
  double* next = minpack_numbers_.data();
  const auto take = [&](Index size) {
    double* taken = next;
    next += size;
    return taken;
  };
  auto parameters = Vector::Map(take(count), count);
  auto scales = Vector::Map(take(count), count);
  double* residuals = take(rows);
  double* jacobian = take(Index{rows} * count);

  parameters = start;
  scales = model_->scales.cwiseInverse();
  int evaluations = 0;
  int jacobians = 0;
  const int status =
      lmder(supply_minpack, this, rows, count, parameters.data(), residuals, jacobian, rows,
            tolerance, STEP_TOLERANCE, GRADIENT_TOLERANCE, patience_.evaluations, scales.data(),
            SCALES_ARE_GIVEN, FIRST_STEP, /*nprint=*/0, &evaluations, &jacobians,
            minpack_pivots_.data(), take(count), take(count), take(count), take(count), take(rows));
  if (interruption_) std::rethrow_exception(std::exchange(interruption_, nullptr));
  parameters_ = parameters;
  patience_.evaluations -= evaluations;
  if (patience_.evaluations <= 0) return Failure::no_convergence;
  return status == STOP ? Failure::not_finite : Failure::none;
}

}  // namespace abic::average
