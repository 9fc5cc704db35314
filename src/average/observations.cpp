#include "abic/average/observations.h"

#include <algorithm>
#include <utility>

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

void apply_svd_cut(Matrix& correlation, double svd_cut, WindowPart& part) {
  if (part.positions.empty()) return;
  const Spectrum spectrum = spectrum_of(correlation(part.positions, part.positions));
  const double least = svd_cut * spectrum.values[0];
  part.raised_modes = (spectrum.values.array() < least).count();
  if (part.raised_modes == 0) return;
  correlation(part.positions, part.positions) =
      spectrum.with_values(spectrum.values.cwiseMax(least));
}

WindowPart part_of(const Ensemble& ensemble, const Observations& observations,
                   const std::vector<Index>& points, bool needs_full_rank) {
  WindowPart part = {ensemble.samples};
  std::vector<Index> own;
  for (Index i = 0; i < std::ssize(points); ++i) {
    if (!ensemble.points.holds(points[i])) continue;
    part.positions.push_back(i);
    own.push_back(points[i]);
  }
  if (needs_full_rank && ensemble.has_samples && part.samples <= std::ssize(own)) {
    throw InputError(
        "{} samples{} are too few for the covariance of {} points, which is singular; keep fewer "
        "points or set svd_cut, or correlated = false",
        part.samples, ensemble.name.empty() ? "" : fmt::format(" of \"{}\"", ensemble.name),
        own.size());
  }
  if (observations.samples > 0 && !own.empty()) {
    part.deviations = Panels(observations.deviations(own, Eigen::seqN(0, part.samples)));
  }
  return part;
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

const Ensemble& Observations::ensemble_of(Index point) const {
  return *std::ranges::find_if(ensembles,
                               [&](const Ensemble& one) { return one.points.holds(point); });
}

void Observations::set_samples(const MatrixView& values, Index ensemble) {
  Ensemble& own = ensembles[ensemble];
  own.samples = values.cols();
  own.has_samples = true;
  own.allowance = {};
  Index most = 0;
  for (const Ensemble& one : ensembles) most = std::max(most, one.has_samples ? one.samples : 0);
  samples = std::ranges::all_of(ensembles, &Ensemble::has_samples) ? most : 0;
  const Index first = own.points.first, size = values.rows(), all = std::max(size, points.size());
  mean.conservativeResizeLike(Vector::Zero(all));
  covariance.conservativeResizeLike(Matrix::Zero(all, all));
  deviations.conservativeResizeLike(Matrix::Zero(all, batch_width(most)));

  auto rows = deviations.middleRows(first, size);
  rows.setZero();
  for (Index point = 0; point < size; ++point) {
    throw_if_stopped();
    // Measured from the first sample, a constant point gets a variance of exactly zero.
    auto row = rows.row(point).head(own.samples).array();
    row = values.row(point).array() - values(point, 0);
    const double shift = row.mean();
    row -= shift;
    mean[first + point] = values(point, 0) + shift;
  }
  const auto count = static_cast<double>(own.samples);
  auto block = covariance.block(first, first, size, size);
  block.setZero();
  block.selfadjointView<Eigen::Lower>().rankUpdate(rows.leftCols(batch_width(own.samples)),
                                                   1 / (count * (count - 1)));
  block.triangularView<Eigen::StrictlyUpper>() = block.transpose();
}

void Observations::forget_samples(Index ensemble, Index count) {
  ensembles[ensemble].samples = count;
  ensembles[ensemble].has_samples = false;
  samples = 0;
}

void Observations::widen(Index ensemble, double factor) {
  const auto [first, end] = ensembles[ensemble].points;
  const Index size = std::min(end, mean.size()) - first;
  covariance.block(first, first, size, size) *= factor;
  deviations.middleRows(first, size) *= std::sqrt(factor);
}

void Observations::widen(Index ensemble, const Vector& factors) {
  const Index first = ensembles[ensemble].points.first, size = factors.size();
  const Vector roots = factors.cwiseSqrt();
  covariance.block(first, first, size, size).array() *=
      roots.lazyProduct(roots.transpose()).array();
  deviations.middleRows(first, size).array().colwise() *= roots.array();
}

void Observations::require_values(const std::vector<Index>& kept) const {
  for (const auto& [point, message] : gaps) {
    if (std::ranges::find(kept, point) == kept.end()) continue;
    throw InputError("keeps the point at {}, but {}", points.describe(point), message);
  }
}

WindowPart::Positions WindowPart::among(Index points) const {
  return {positions.data(), std::ranges::lower_bound(positions, points) - positions.begin()};
}

Window::Window(const Observations& observations, const std::vector<Index>& points, double svd_cut,
               bool is_correlated)
    : points_(points),
      coordinates_(observations.points.coordinates(Eigen::indexing::all, points)),
      mean_(observations.mean(points)),
      samples_(observations.samples) {
  observations.require_values(points);
  const Index size = mean_.size();
  for (const Ensemble& ensemble : observations.ensembles) {
    parts_.push_back(part_of(ensemble, observations, points, is_correlated && svd_cut == 0));
  }
  const Vector variances = observations.covariance.diagonal()(points);
  for (Index i = 0; i < size; ++i) {
    if (std::isnormal(variances[i])) continue;
    throw InputError("the covariance is singular, because the variance at {} is {}; leave it out",
                     observations.points.describe(points[i]), variances[i]);
  }
  const auto correlation = [&] {
    Matrix matrix = correlation_of(observations.covariance(points, points));
    if (!is_correlated) left_out_correlation_ = std::exchange(matrix, Matrix::Identity(size, size));
    for (WindowPart& part : parts_) {
      if (svd_cut > 0) apply_svd_cut(matrix, svd_cut, part);
    }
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
}

Index Window::raised_modes() const {
  Index count = 0;
  for (const WindowPart& part : parts_) count += part.raised_modes;
  return count;
}

Index Window::storage() const {
  Index count = 2 * squared_weights_.size() + left_out_correlation_.size();
  for (const WindowPart& part : parts_) count += 2 * part.deviations.storage();
  return count;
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

void Window::project_samples(const MatrixView& rows, const WindowPart& part, Matrix& result) const {
  if (parts_.size() == 1) return part.deviations.multiply(rows, part.samples, result);
  const Matrix own = rows(Eigen::indexing::all, part.among(rows.cols()));
  part.deviations.multiply(own, part.samples, result);
}

MatrixView Window::squared_distances(Index points, const WindowPart& part) const {
  if (part.squared_distances.size() == 0) {
    Matrix rows = whitener_.dense(), whitened;
    if (parts_.size() > 1) rows = rows(part.positions, Eigen::indexing::all).eval();
    project_samples(rows, part, whitened);
    part.squared_distances = running_sums(whitened.cwiseAbs2());
  }
  return part.squared_distances.middleRows(part.among(points).size() - 1, 1);
}

}  // namespace abic::average
