#include "abic/average/observations.h"

#include <algorithm>

#include "abic/core/batch.h"
#include "abic/core/error.h"
#include "abic/core/interruption.h"
#include "abic/core/linalg.h"

namespace abic::average {
namespace {

// If the other points leave less than this share of a point's variance unexplained, rounding has a
// say in the inverse.
constexpr double LEAST_OWN_VARIANCE = 1e-13;

// Each row plus all those above it.
Matrix running_sums(Matrix rows) {
  for (Index row = 1; row < rows.rows(); ++row) rows.row(row) += rows.row(row - 1);
  return rows;
}

// Returns the number of eigenvalues that it raised.
Index apply_svd_cut(Matrix& correlation, double svd_cut) {
  const Spectrum spectrum = spectrum_of(correlation);
  const double least = svd_cut * spectrum.values[0];
  const Index raised = (spectrum.values.array() < least).count();
  if (raised > 0) correlation = spectrum.with_values(spectrum.values.cwiseMax(least));
  return raised;
}

std::optional<Matrix> whitener_of(Matrix correlation) {
  const std::optional<Cholesky> factor = Cholesky::of(std::move(correlation));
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
  const Vector variances = observations.covariance.diagonal()(points);
  for (Index i = 0; i < size; ++i) {
    if (std::isnormal(variances[i])) continue;
    throw InputError("the covariance is singular, because the variance at {} is {}; leave it out",
                     observations.points.describe(points[i]), variances[i]);
  }
  const auto correlation = [&] {
    Matrix matrix = correlation_of(observations.covariance(points, points));
    if (svd_cut > 0) raised_modes_ = apply_svd_cut(matrix, svd_cut);
    return matrix;
  };
  std::optional<Matrix> whitener = whitener_of(correlation());
  if (!whitener) {
    throw InputError(
        "the covariance is singular or indefinite, because the point at {} repeats others or "
        "follows from them; leave it out or set {}svd_cut",
        observations.points.describe(points[first_dependent(correlation())]),
        svd_cut > 0 ? "a larger " : "");
  }
  squared_weights_ = running_sums(whitener->cwiseAbs2());
  inverse_sds_ = variances.array().rsqrt();
  whitener->array().rowwise() *= inverse_sds_.transpose().array();
  log_determinants_ = -2 * whitener->diagonal().array().log();
  for (Index i = 1; i < size; ++i) log_determinants_[i] += log_determinants_[i - 1];
  whitener_ = Panels(*whitener);
  whitener->transposeInPlace();
  transposed_whitener_ = Panels(*whitener);
  if (samples_ > 0) deviations_ = Panels(observations.deviations(points, Eigen::indexing::all));
}

void Window::whiten(const MatrixView& rows, Matrix& result) const {
  transposed_whitener_.multiply(rows, rows.cols(), result);
}

void Window::unwhiten(const MatrixView& rows, Matrix& result) const {
  whitener_.multiply(rows, rows.cols(), result);
}

Vector Window::point_weights(Index points) const {
  const Vector weights = squared_weights_.row(points - 1).head(points).cwiseSqrt();
  return weights.cwiseProduct(inverse_sds_.head(points));
}

void Window::project_samples(const MatrixView& rows, Matrix& result) const {
  deviations_.multiply(rows, samples_, result);
}

MatrixView Window::squared_distances(Index points) const {
  if (squared_distances_.size() == 0) {
    Matrix whitened;
    project_samples(whitener_.dense(), whitened);
    squared_distances_ = running_sums(whitened.cwiseAbs2());
  }
  return squared_distances_.middleRows(points - 1, 1);
}

}  // namespace abic::average
