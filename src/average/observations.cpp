#include "abic/average/observations.h"

#include <algorithm>

#include "abic/average/safe_norm.h"
#include "abic/core/batch.h"
#include "abic/core/error.h"
#include "abic/core/interruption.h"
#include "abic/core/linalg.h"

namespace abic::average {
namespace {

// If the other points leave less than this share of a point's variance unexplained, rounding has a
// say in the inverse.
constexpr double LEAST_OWN_VARIANCE = 1e-13;

Matrix as_batch(const MatrixView& matrix) {
  Matrix batch = Matrix::Zero(matrix.rows(), batch_width(matrix.cols()));
  batch.leftCols(matrix.cols()) = matrix;
  return batch;
}

void multiply(const MatrixView& rows, const Matrix& batch, Matrix& result) {
  result.setZero(rows.rows(), batch.cols());
  add_transformed_batch(rows, batch, result);
}

// Returns the number of eigenvalues that it raised.
Index apply_svd_cut(Matrix& correlation, double svd_cut) {
  const Spectrum spectrum = spectrum_of(correlation);
  const double least = svd_cut * spectrum.values[0];
  const Index raised = (spectrum.values.array() < least).count();
  if (raised > 0) correlation = spectrum.with_values(spectrum.values.cwiseMax(least));
  return raised;
}

std::optional<Matrix> whitener_of(const Matrix& correlation) {
  const std::optional<Cholesky> factor = Cholesky::of(correlation);
  if (!factor) return std::nullopt;
  Matrix whitener = factor->whitener();
  if (!(whitener.colwise().squaredNorm().maxCoeff() < 1 / LEAST_OWN_VARIANCE)) return std::nullopt;
  return whitener;
}

// The first point that those before it leave no variance of its own.
Index first_dependent(const Matrix& correlation) {
  Index sound = 1, singular = correlation.rows();
  while (singular - sound > 1) {
    const Index middle = (sound + singular) / 2;
    (whitener_of(correlation.topLeftCorner(middle, middle)) ? sound : singular) = middle;
  }
  return singular - 1;
}

}  // namespace

std::pair<double, double> Points::extent(Index of_series) const {
  std::pair<double, double> result = {INFINITY, -INFINITY};
  for (Index point = 0; point < size(); ++point) {
    if (series_of(point) != of_series) continue;
    result = {std::min(result.first, x(point)), std::max(result.second, x(point))};
  }
  return result;
}

std::string Points::describe(Index point) const {
  const std::string where = fmt::format("{} = {}", variables.front(), x(point));
  return series.size() == 1 ? where : fmt::format("{} of \"{}\"", where, series[series_of(point)]);
}

Points points_at(const Vector& x) {
  Points points = {{"x"}, {"truth"}, Matrix::Zero(2, x.size())};
  points.coordinates.row(0) = x;
  return points;
}

void Observations::set_samples(const MatrixView& values) {
  samples = covariance_samples = values.cols();
  allowance = {};
  mean.resize(values.rows());
  deviations.setZero(values.rows(), batch_width(samples));
  for (Index point = 0; point < values.rows(); ++point) {
    throw_if_stopped();
    // Measured from the first sample, a constant point gets a variance of exactly zero.
    auto row = deviations.row(point).head(samples).array();
    row = values.row(point).array() - values(point, 0);
    const double shift = row.mean();
    row -= shift;
    mean[point] = values(point, 0) + shift;
  }
  const auto count = static_cast<double>(samples);
  covariance.setZero(values.rows(), values.rows());
  covariance.selfadjointView<Eigen::Lower>().rankUpdate(deviations, 1 / (count * (count - 1)));
  covariance.triangularView<Eigen::StrictlyUpper>() = covariance.transpose();
}

void Observations::allow_for(const Autocorrelation& found) {
  allowance = found;
  covariance *= allowance.factor;
  deviations *= std::sqrt(allowance.factor);
}

void Observations::require_values(const std::vector<Index>& kept) const {
  for (const auto& [point, message] : gaps) {
    if (std::ranges::find(kept, point) == kept.end()) continue;
    throw InputError("keeps the point at {}, but {}", points.describe(point), message);
  }
}

Window::Window(const Observations& observations, const std::vector<Index>& points, double svd_cut)
    : points_(points),
      coordinates_(observations.points.coordinates(Eigen::indexing::all, points)),
      mean_(observations.mean(points)),
      samples_(observations.samples) {
  observations.require_values(points);
  const Index size = mean_.size();
  if (samples_ > 0 && samples_ <= size && svd_cut == 0) {
    throw InputError(
        "{} samples are too few for the covariance of {} points, which is singular; keep fewer "
        "points or set svd_cut",
        samples_, size);
  }
  const Matrix covariance = observations.covariance(points, points);
  for (Index i = 0; i < size; ++i) {
    if (std::isnormal(covariance(i, i))) continue;
    throw InputError("the covariance is singular, because the variance at {} is {}; leave it out",
                     observations.points.describe(points[i]), covariance(i, i));
  }
  Matrix correlation = correlation_of(covariance);
  if (svd_cut > 0) raised_modes_ = apply_svd_cut(correlation, svd_cut);
  std::optional<Matrix> whitener = whitener_of(correlation);
  if (!whitener) {
    throw InputError(
        "the covariance is singular or indefinite, because the point at {} repeats others or "
        "follows from them; leave it out or set {}svd_cut",
        observations.points.describe(points[first_dependent(correlation)]),
        svd_cut > 0 ? "a larger " : "");
  }
  *whitener *= Vector(covariance.diagonal().array().rsqrt()).asDiagonal();
  log_determinants_ = -2 * whitener->diagonal().array().log();
  for (Index i = 1; i < size; ++i) log_determinants_[i] += log_determinants_[i - 1];
  whitener_ = as_batch(*whitener);
  transposed_whitener_ = as_batch(whitener->transpose());
  const Index leading = std::min(size, BATCH_STEP);
  short_whitener_ = whitener_.topLeftCorner(leading, BATCH_STEP);
  short_transposed_whitener_ = transposed_whitener_.topLeftCorner(leading, BATCH_STEP);
  if (samples_ == 0) return;
  deviations_.resize(size, observations.deviations.cols());
  for (Index i = 0; i < size; ++i) deviations_.row(i) = observations.deviations.row(points[i]);
}

void Window::whiten(const MatrixView& rows, Matrix& result) const {
  const bool is_short = rows.cols() <= BATCH_STEP;
  multiply(rows, is_short ? short_transposed_whitener_ : transposed_whitener_, result);
}

void Window::unwhiten(const MatrixView& rows, Matrix& result) const {
  const bool is_short = rows.cols() <= BATCH_STEP;
  multiply(rows, is_short ? short_whitener_ : whitener_, result);
}

Vector Window::point_weights(Index points) const {
  Vector weights(points);
  for (Index i = 0; i < points; ++i) {
    weights[i] = safe_norm(transposed_whitener_.row(i).segment(i, points - i));
  }
  return weights;
}

void Window::project_samples(const MatrixView& rows, Matrix& result) const {
  multiply(rows, deviations_, result);
}

MatrixView Window::squared_distances(Index points) const {
  Matrix& sums = squared_distances_;
  if (sums.size() == 0) {
    project_samples(whitener_.leftCols(whitener_.rows()), sums);
    sums = sums.cwiseAbs2();
    for (Index point = 1; point < sums.rows(); ++point) sums.row(point) += sums.row(point - 1);
  }
  return sums.middleRows(points - 1, 1);
}

}  // namespace abic::average
