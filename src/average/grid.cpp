#include "abic/average/grid.h"

#include <fmt/format.h>

#include <algorithm>

#include "abic/core/limits.h"

namespace abic::average {
namespace {

// Enough for a smooth curve in a figure.
constexpr Index DEFAULT_GRID_POINTS = 101;

// A function can be averaged only where every model has one.
std::vector<Index> series_of_all_models(const Analysis& analysis, const Points& points) {
  std::vector<std::size_t> models(points.series.size());
  for (const FitModel& model : analysis.models) {
    for (const Part& part : model.parts) ++models[part.series];
  }
  std::vector<Index> common;
  for (Index series = 0; series < std::ssize(models); ++series) {
    if (models[series] == analysis.models.size()) common.push_back(series);
  }
  return common;
}

Index size_of(const GridSpec& spec) {
  Index size = 1;
  for (const Vector& axis : spec.axes) size = std::max(size, axis.size());
  return size;
}

}  // namespace

void validate(const GridSpec& spec, const Analysis& analysis, const Points& points) {
  const std::string& place = spec.origin.place;
  const Index series = std::ssize(series_of_all_models(analysis, points));
  if (series == 0) throw key_error(place, "grid", "needs a series that every model describes");
  if (spec.axes.size() != points.variables.size()) {
    throw key_error(place, "grid", "must have a list for each variable");
  }
  const Index size = size_of(spec);
  for (std::size_t i = 0; i < spec.axes.size(); ++i) {
    if (spec.axes[i].size() == 1 || spec.axes[i].size() == size) continue;
    throw key_error(spec.origin, points.variables[i],
                    fmt::format("must have one value, or {}", size));
  }
  if (analysis.count_candidates() * series * size > limits::GRID_ESTIMATES) {
    throw key_error(place, "grid",
                    fmt::format("takes candidates times grid points above the limit of {}",
                                limits::GRID_ESTIMATES));
  }
}

Matrix grid_of(const GridSpec& spec, const Analysis& analysis, const Points& points) {
  validate(spec, analysis, points);
  const std::vector<Index> series = series_of_all_models(analysis, points);
  const Index size = size_of(spec), variables = std::ssize(spec.axes);
  Matrix grid(variables + 1, size * std::ssize(series));
  for (Index i = 0; i < std::ssize(series); ++i) {
    auto own = grid.middleCols(i * size, size);
    for (Index variable = 0; variable < variables; ++variable) {
      const Vector& axis = spec.axes[variable];
      own.row(variable) = axis.transpose().replicate(1, size / axis.size());
    }
    own.row(variables).fill(static_cast<double>(series[i]));
  }
  return grid;
}

Matrix default_grid(const Analysis& analysis, const Points& points) {
  const std::vector<Index> series = series_of_all_models(analysis, points);
  if (series.empty() || points.variables.size() > 1) return {};
  Matrix grid(2, DEFAULT_GRID_POINTS * std::ssize(series));
  for (Index i = 0; i < std::ssize(series); ++i) {
    auto own = grid.middleCols(i * DEFAULT_GRID_POINTS, DEFAULT_GRID_POINTS);
    const auto [least, greatest] = points.extent(series[i]);
    own.row(0).setLinSpaced(least, greatest);
    own.row(1).fill(static_cast<double>(series[i]));
  }
  return grid;
}

}  // namespace abic::average
