#include "abic/average/inputs.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "abic/core/text.h"

namespace abic::average {
namespace {

// Less than this share of a variance is rounding.
constexpr double LEAST_OWN_VARIANCE = 1e-10;
// A row may claim this much more variance than it has, from rounding alone.
constexpr double MOST_EXCESS = 1e-6;

}  // namespace

Source joined(const std::vector<Source>& sources) {
  std::vector<std::string> names;
  std::set<std::string_view> seen;
  for (const Source& source : sources) {
    if (seen.insert(source.name).second) names.push_back(source.name);
  }
  const bool has_result = std::ranges::count(sources, RESULT_GROUP, &Source::group) > 0;
  return {has_result ? RESULT_GROUP : sources.front().group, some_of(names, 3)};
}

Matrix Inputs::with_loadings(const Matrix& coordinates) const {
  if (shifts.empty()) return coordinates;
  Matrix both(coordinates.rows() + loadings.rows(), coordinates.cols());
  both << coordinates, loadings;
  return both;
}

Matrix Inputs::covariance_with_points(Index points) const {
  Matrix covariance = Matrix::Zero(size(), points);
  for (Index row = 0; row < loadings.rows(); ++row) {
    const auto [variable, input] = shifts[row];
    if (variable == Shift::OF_VALUE) covariance.row(input) = -loadings.row(row);
  }
  return covariance;
}

Matrix semidefinite_factor(const Matrix& correlation) {
  Matrix factor = Matrix::Zero(correlation.rows(), correlation.rows());
  for (Index i = 0; i < factor.rows(); ++i) {
    bool contradicts = false;
    for (Index j = 0; j < i; ++j) {
      const double left = correlation(i, j) - factor.row(i).head(j).dot(factor.row(j).head(j));
      if (factor(j, j) > 0) factor(i, j) = left / factor(j, j);
      contradicts |= factor(j, j) == 0 && left * left > MOST_EXCESS;
    }
    const double own = 1 - factor.row(i).squaredNorm();
    if (own > LEAST_OWN_VARIANCE) factor(i, i) = std::sqrt(own);
    if (contradicts || !(own > -MOST_EXCESS)) factor(i, i) = NAN;
  }
  return factor;
}

}  // namespace abic::average
