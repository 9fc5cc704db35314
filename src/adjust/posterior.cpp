#include "abic/adjust/posterior.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <span>

#include "abic/core/interruption.h"
#include "abic/core/memory.h"
#include "abic/core/progress.h"
#include "abic/covariance/total_covariance.h"
#include "adjust/weighted_sum.h"

namespace abic::adjust {
namespace {

// The lower triangle W with W'W = one'one + other'other. With rows and columns in reverse order,
// W' is the L of an LQ factorisation.
Matrix merged_whitener(const Matrix& one, const Matrix& other) {
  Matrix both(one.rows(), 2 * one.rows());
  both << one.transpose().reverse(), other.transpose().reverse();
  return LqFactors(std::move(both)).triangle().lower().transpose().reverse();
}

Vector method_diagonal(const covariance::Model& model, const Vector& theta, Index experiments) {
  Vector sum = model.fixed ? model.fixed->diagonal() : Vector::Zero(experiments);
  for (Index k = 0; k < std::ssize(model.terms); ++k) sum += theta[k] * model.terms[k].diagonal();
  return sum;
}

// The whitener of totals that cover the same experiments.
Matrix mean_whitener(std::span<const Posterior::Total> totals) {
  const Index size = totals.front().factor.size();
  if (totals.size() > 1 && totals.front().factor.low_rank() != nullptr) {
    // That form has no wide prior, so the sum keeps its digits, and takes a tenth of the time.
    Matrix sum = Matrix::Zero(size, size);
    for (const Posterior::Total& total : totals) sum += total.weight * total.factor.inverse();
    sum.reverseInPlace();
    const std::optional<Cholesky> factor = Cholesky::of(std::move(sum));
    if (factor) return factor->lower().transpose().reverse();
  }
  Matrix mean;
  for (const Posterior::Total& total : totals) {
    Matrix scaled = total.factor.whitener();
    scaled *= std::sqrt(total.weight);
    mean = mean.size() == 0 ? std::move(scaled) : merged_whitener(mean, scaled);
  }
  return mean;
}

void require_squares(Index count, Index size) {
  require_memory(static_cast<double>(count * size * size) * sizeof(double),
                 "the posterior's kernel");
}

// `square` of each slice of columns, to need no second copy of a large h.
Vector in_slices(const MatrixView& h, const std::function<Vector(const MatrixView&)>& square) {
  constexpr Index SLICE = 1024;
  Vector squares(h.cols());
  Stage stage({"variances", h.cols()});
  for (Index first = 0; first < h.cols(); first += SLICE) {
    throw_if_stopped();
    stage.reach(first);
    const Index width = std::min(SLICE, h.cols() - first);
    squares.segment(first, width) = square(h.middleCols(first, width));
  }
  return squares;
}

}  // namespace

Vector weights_of(const std::vector<PosteriorPoint>& points) {
  Vector weights(points.size());
  std::ranges::transform(points, weights.begin(), &PosteriorPoint::weight);
  return weights;
}

Matrix deviations_of(const Matrix& values, const Vector& weights) {
  const Eigen::RowVectorXd mean = weighted_sum(values, weights).transpose();
  return weights.cwiseSqrt().asDiagonal() * (values.rowwise() - mean);
}

Posterior::Posterior(const ModelSpace& space, std::vector<PosteriorPoint> weighted,
                     Index experiments)
    : points(std::move(weighted)) {
  const Vector& d = *space.projection.responses.residual;
  const Index r = d.size(), t = space.projection.targets(), count = std::ssize(points);
  // These have a row for each point.
  Matrix solutions(count, r), predictions(count, r), target_shifts(count, t);
  // These are weighted sums over the points.
  Matrix gain = Matrix::Zero(t, r);
  Vector left_out_variance = Vector::Zero(r), method = Vector::Zero(r),
         mean_precision = Vector::Zero(r);
  for (Index i = 0; i < count; ++i) {
    throw_if_stopped();
    const PosteriorPoint& point = points[i];
    const covariance::Model& model = space.models[point.model];
    const covariance::JointFactor joint =
        point.joint ? *point.joint
                    : covariance::TotalCovariance(space.projection, model).at(point.theta);
    const Vector own_precision = joint.total.inverse_diagonal();
    const Vector solution = joint.total.solve(d);
    const LeaveOneOut own_left_out = leave_one_out(d, own_precision, solution);
    solutions.row(i) = solution;
    predictions.row(i) = own_left_out.prediction;
    target_shifts.row(i) = (joint.loadings * joint.total.whiten(d)).transpose();
    totals.push_back({point.weight, space.used, joint.total});
    mean_precision += point.weight * own_precision;
    gain += point.weight * joint.total.unwhitened_rows(joint.loadings);
    left_out_variance += point.weight * own_left_out.variance;
    method += point.weight * method_diagonal(model, point.theta, r);
  }
  const Vector weights = weights_of(points);
  const Matrix deviations = deviations_of(solutions, weights);
  gain -= deviations_of(target_shifts, weights).transpose() * deviations;
  left_out_variance += deviations_of(predictions, weights).colwise().squaredNorm();

  const auto for_all = [&](const Vector& values, double others) {
    Vector all = Vector::Constant(experiments, others);
    all(space.used) = values;
    return all;
  };
  const auto columns_for_all = [&](const Matrix& values) {
    Matrix all = Matrix::Zero(values.rows(), experiments);
    all(Eigen::indexing::all, space.used) = values;
    return all;
  };
  const double none = std::nan("");
  solved = for_all(solutions.transpose() * weights, 0);
  precision = for_all(mean_precision, 0);
  spread = columns_for_all(deviations);
  target_gain = columns_for_all(gain);
  method_variance = for_all(method, none);
  left_out = {for_all(predictions.transpose() * weights, none), for_all(left_out_variance, none)};
}

Vector Posterior::whitened_squares(const MatrixView& h) const {
  // For many columns, one triangle is worth the making.
  if (h.cols() > 4 * h.rows() && totals.front().factor.low_rank() == nullptr) {
    const Matrix mean = whitener();
    return in_slices(h, [&](const MatrixView& slice) {
      return column_squares(mean.triangularView<Eigen::Lower>() * slice);
    });
  }
  return in_slices(h, [&](const MatrixView& slice) {
    Vector sums = Vector::Zero(slice.cols());
    for (const auto& [weight, used, factor] : totals) {
      sums += weight * column_squares(factor.whiten(slice(used, Eigen::indexing::all)));
    }
    return sums;
  });
}

Vector Posterior::variance_reductions(const MatrixView& h) const {
  return whitened_squares(h) -
         in_slices(h, [&](const MatrixView& slice) { return column_squares(spread * slice); });
}

Matrix Posterior::whitener() const {
  if (totals.empty()) return {};
  const Index size = solved.size();
  require_squares(totals.size() > 1 ? 2 : 1, size);
  if (std::ssize(totals.front().used) == size) return mean_whitener(totals);
  Matrix whole = Matrix::Zero(size, size);
  for (auto first = totals.begin(); first != totals.end();) {
    const auto last = std::find_if(first, totals.end(),
                                   [&](const Total& total) { return total.used != first->used; });
    whole(first->used, first->used) = mean_whitener({first, last});
    first = last;
  }
  return whole;
}

Matrix Posterior::kernel() const {
  require_squares(2, solved.size());
  Matrix sum = -spread.transpose() * spread;
  for (const auto& [weight, used, factor] : totals) sum(used, used) += weight * factor.inverse();
  return sum;
}

}  // namespace abic::adjust
