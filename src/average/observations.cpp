#include "abic/average/observations.h"

#include <algorithm>
#include <utility>

#include "abic/core/batch.h"
#include "abic/core/error.h"
#include "abic/core/interruption.h"

namespace abic::average {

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

}  // namespace abic::average
