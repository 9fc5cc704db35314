#include "abic/adjust/estimator.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "abic/core/error.h"
#include "abic/core/interruption.h"
#include "abic/covariance/planned.h"
#include "abic/covariance/rounding.h"
#include "abic/covariance/total_covariance.h"
#include "adjust/weighted_sum.h"

namespace abic::adjust {
namespace {

using covariance::EPSILON;
using covariance::NEGLIGIBLE_ROUNDING;

// tr(Ve⁻¹A), with A's diagonal as a stand-in for A. It bounds the factor by which the experiments
// can shrink any variance.
double largest_shrinkage(const BlockDiagonal& noise, const Vector& magnitudes) {
  const std::optional<Vector> precision = noise.inverse_diagonal();
  return precision ? precision->dot(magnitudes + noise.diagonal()) : HUGE_VAL;
}

}  // namespace

Estimator::Estimator(const covariance::ScaledProblem& scaled,
                     const covariance::Projection& projection, const ModelSpace& space,
                     const Posterior& posterior)
    : scaled_(scaled),
      projection_(projection),
      space_(space),
      posterior_(posterior),
      magnitudes_(scaled.magnitudes(scaled.problem.sensitivity.topRows(projection.experiments()))) {
  // The errors in estimates() are at most the shrinkage times the larger of these two.
  const Vector residual = covariance::known_residual(projection.responses);
  const double whitened_residual = std::sqrt(posterior.whitened_squares(residual)[0]);
  const double whitener_growth = std::sqrt(magnitudes_.dot(projection.base_precision));
  const double bound = EPSILON * std::max({1.0, whitened_residual, whitener_growth}) *
                       largest_shrinkage(projection.responses.experiment_covariance, magnitudes_);
  can_cancel_ = projection.is_refined || !(bound <= covariance::NEGLIGIBLE_BOUND);
}

Index Estimator::rows_at_once() const {
  return std::max<Index>(256, projection_.experiments());
}

Estimates Estimator::of_calculated_values() const {
  const Index r = projection_.experiments();
  const auto covariance = projection_.joint.topLeftCorner(r, r);
  return estimates(covariance, covariance.diagonal(), magnitudes_,
                   [&](Index i) -> Vector { return scaled_.problem.sensitivity.row(i); });
}

Estimates Estimator::of_parameters(const MatrixView& cross_covariance) const {
  const Vector& variance = scaled_.parameter_variance;
  return estimates(cross_covariance, variance, variance.cwiseAbs(),
                   [&](Index j) -> Vector { return Vector::Unit(variance.size(), j); });
}

Estimates Estimator::estimates(const MatrixView& h, const Vector& prior_variance,
                               const Vector& magnitudes,
                               const std::function<Vector(Index)>& row_of) const {
  const Vector reductions = posterior_.variance_reductions(h);
  Estimates found{posterior_.shifts(h), prior_variance - reductions};
  if (!can_cancel_) return found;

  // The sizes of the terms in W h, whose errors add in squares, and of those in h' solved.
  const Vector& precision = posterior_.precision;
  Vector whitened_squares = Vector::Zero(h.cols()), shift_terms = whitened_squares;
  for (Index i = 0; i < h.rows(); ++i) {
    whitened_squares += precision[i] * h.row(i).cwiseAbs2().transpose();
    shift_terms += std::abs(posterior_.solved[i]) * h.row(i).cwiseAbs().transpose();
  }
  std::vector<Index> cancelled;
  for (Index j = 0; j < h.cols(); ++j) {
    const double variance = std::abs(found.variance[j]);
    const double variance_error =
        EPSILON * (magnitudes[j] + 2 * std::sqrt(whitened_squares[j] * magnitudes[j]));
    const double shift_scale = std::sqrt(variance) + std::abs(found.shift[j]);
    if (variance_error > NEGLIGIBLE_ROUNDING * variance ||
        EPSILON * shift_terms[j] > NEGLIGIBLE_ROUNDING * shift_scale) {
      cancelled.push_back(j);
    }
  }
  for (Index first = 0; first < std::ssize(cancelled); first += rows_at_once()) {
    const Index count = std::min(rows_at_once(), std::ssize(cancelled) - first);
    const std::span<const Index> slice = std::span(cancelled).subspan(first, count);
    Matrix rows(count, scaled_.problem.parameters());
    for (Index i = 0; i < count; ++i) rows.row(i) = row_of(slice[i]);
    const JointEstimates exact = of_rows(rows);
    found.shift(slice) = exact.shift;
    found.variance(slice) = exact.covariance.diagonal();
  }
  return found;
}

// The regression on all experiments with no method error is widened twice: by forgetting the unused
// experiments, and then by each point's Vm. Both only add to the remaining covariance.
JointEstimates Estimator::of_rows(const MatrixView& rows) const {
  const covariance::RefinedRegression on_all = regress(scaled_, projection_.base_factor, rows);
  covariance::Regression on_used{on_all.loadings, on_all.remaining};
  if (std::ssize(space_.used) < projection_.experiments()) {
    on_used = on_all.given(covariance::factors_among(projection_.base_factor, space_.used));
  }
  const std::optional<UnstatedErrors>& unstated = posterior_.unstated;
  Vector residual = *space_.projection.responses.residual;
  if (unstated) residual -= unstated->mean;
  Matrix shifts(posterior_.points.size(), rows.rows());
  Matrix covariance = Matrix::Zero(rows.rows(), rows.rows());
  for (Index i = 0; i < shifts.rows(); ++i) {
    throw_if_stopped();
    const PosteriorPoint& point = posterior_.points[i];
    const LqFactors factors =
        covariance::TotalCovariance(space_.projection, space_.models[point.model])
            .square_root(point.theta);
    const covariance::Regression at_point = on_used.given(factors);
    shifts.row(i) = (at_point.loadings * factors.triangle().whiten(residual)).transpose();
    covariance += point.weight * at_point.remaining;
    if (!unstated) continue;
    const Matrix moved = at_point.loadings * factors.triangle().whiten(unstated->square_root);
    covariance += point.weight * moved * moved.transpose();
  }
  const Vector weights = weights_of(posterior_.points);
  const Matrix deviations = deviations_of(shifts, weights);
  covariance += deviations.transpose() * deviations;
  const Vector allowed = covariance::REFUSED_ROUNDING * covariance.diagonal().cwiseAbs();
  if ((on_all.rounding.array() > allowed.array()).any()) {
    throw InputError(
        "the adjusted variances are lost in the rounding of M's entries, which are too large and "
        "too nearly singular; check the units, or narrow the prior");
  }
  return {weighted_sum(shifts, weights), std::move(covariance)};
}

}  // namespace abic::adjust
