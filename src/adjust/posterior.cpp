#include "abic/adjust/posterior.h"

#include <algorithm>
#include <cmath>

#include "abic/core/interruption.h"
#include "abic/covariance/total_covariance.h"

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
  Matrix method = Matrix::Zero(experiments, experiments);
  model.add_to(method, theta);
  return method.diagonal();
}

}  // namespace

Vector weights_of(const std::vector<PosteriorPoint>& points) {
  Vector weights(points.size());
  std::ranges::transform(points, weights.begin(), &PosteriorPoint::weight);
  return weights;
}

Matrix deviations_of(const Matrix& values, const Vector& weights) {
  const Eigen::RowVectorXd mean = weights.transpose() * values;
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
  Matrix mean_whitener, gain = Matrix::Zero(t, r);
  Vector left_out_variance = Vector::Zero(r), method = Vector::Zero(r);
  for (Index i = 0; i < count; ++i) {
    throw_if_stopped();
    const PosteriorPoint& point = points[i];
    const covariance::Model& model = space.models[point.model];
    const covariance::JointFactor joint =
        covariance::TotalCovariance(space.projection, model).at(point.theta);
    const Matrix own_whitener = joint.total.whitener();
    const Vector solution = joint.total.solve(d);
    const LeaveOneOut own_left_out =
        leave_one_out(d, own_whitener.colwise().squaredNorm(), solution);
    solutions.row(i) = solution;
    predictions.row(i) = own_left_out.prediction;
    target_shifts.row(i) = (joint.loadings * joint.total.whiten(d)).transpose();
    const Matrix scaled = std::sqrt(point.weight) * own_whitener;
    mean_whitener = i == 0 ? scaled : merged_whitener(mean_whitener, scaled);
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
  whitener.setZero(experiments, experiments);
  whitener(space.used, space.used) = mean_whitener;
  spread = columns_for_all(deviations);
  kernel = whitener.transpose() * whitener - spread.transpose() * spread;
  target_gain = columns_for_all(gain);
  method_variance = for_all(method, none);
  left_out = {for_all(predictions.transpose() * weights, none), for_all(left_out_variance, none)};
}

Vector Posterior::variance_reductions(const MatrixView& h) const {
  // In slices, to need no second copy of a large h.
  constexpr Index SLICE = 1024;
  Vector reductions = Vector::Zero(h.cols());
  Matrix whitened, scattered;
  for (Index first = 0; first < h.cols(); first += SLICE) {
    throw_if_stopped();
    const auto slice = h.middleCols(first, std::min(SLICE, h.cols() - first));
    whitened.noalias() = whitener.triangularView<Eigen::Lower>() * slice;
    scattered.noalias() = spread * slice;
    auto sums = reductions.segment(first, slice.cols());
    for (const auto& row : whitened.rowwise()) sums += row.cwiseAbs2().transpose();
    for (const auto& row : scattered.rowwise()) sums -= row.cwiseAbs2().transpose();
  }
  return reductions;
}

}  // namespace abic::adjust
