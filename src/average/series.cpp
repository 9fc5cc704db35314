#include "abic/average/series.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "abic/average/formula.h"
#include "abic/core/error.h"
#include "abic/core/interruption.h"
#include "abic/core/limits.h"
#include "abic/core/memory.h"

namespace abic::average {
namespace {

// Values of x that differ by less than this share of the largest are the same.
constexpr double SAME_X = 1e-12;
// Mirror images that are so many standard errors apart disagree, even in a slow chain.
constexpr double FAR_APART = 10;

// A replica's distance from the mean, over that of the sample which stands for it.
double replica_scale(const Series& series) {
  const auto rows = static_cast<double>(series.samples.rows());
  return series.given_as == Resampling::bootstrap ? 1 / std::sqrt(rows) : -1 / (rows - 1);
}

template <class Values>
void scale_about_mean(Values&& values, double scale) {
  const double mean = values.mean();
  values.array() = mean + scale * (values.array() - mean);
}

std::optional<Index> column_at(const Series& series, double x) {
  const auto is_there = (series.x.array() - x).abs() <= SAME_X * series.x.cwiseAbs().maxCoeff();
  if (is_there.count() == 0) return std::nullopt;
  if (is_there.count() > 1) {
    throw InputError::at(series.place, "has several points at x = {}, where one is needed", x);
  }
  Index column = 0;
  is_there.cast<int>().maxCoeff(&column);
  return column;
}

// A series at `x` with the same samples as `model`, whose values are still to be set.
Series shaped_like(const Series& model, const std::vector<double>& x) {
  const Index rows = model.samples.rows(), points = std::ssize(x);
  require_memory(static_cast<double>(sizeof(double) * rows * points),
                 fmt::format("a series of {} samples of {} points", rows, points));
  return {.name = model.name,
          .place = model.place,
          .x = Vector::Map(x.data(), points),
          .samples = Matrix(rows, points),
          .replicas = model.replicas,
          .configurations = model.configurations,
          .ensemble = model.ensemble,
          .bin = model.bin,
          .given_as = model.given_as,
          .drawn_from = model.drawn_from};
}

void inherit_gap(const Series& from, Index column, Series& to, Index point) {
  if (from.gaps.contains(column)) to.gaps.try_emplace(point, from.gaps.at(column));
}

bool is_far_from_zero(const Vector& samples) {
  const auto count = static_cast<double>(samples.size());
  const double variance = (samples.array() - samples.mean()).square().sum() / (count - 1);
  return std::abs(samples.mean()) > FAR_APART * std::sqrt(variance / count);
}

// The x of the folded series, in rising order.
std::vector<double> folded_x(const Series& series, double length, bool is_antiperiodic) {
  std::set<double> kept;
  for (const double x : series.x) {
    if (x < 0 || x > length) {
      throw InputError::at(series.place,
                           "has a point at x = {}, outside the period of its fold, {}", x, length);
    }
    // In the middle an antiperiodic series cancels, noise and all.
    if (2 * x < length || (2 * x == length && !is_antiperiodic)) kept.insert(x);
    if (2 * x > length && !column_at(series, length - x)) kept.insert(length - x);
  }
  if (kept.empty()) throw InputError::at(series.place, "has no point left after folding");
  return {kept.begin(), kept.end()};
}

Vector values_at(const Formula& formula, const MatrixView& coordinates, Evaluator& evaluator) {
  evaluator.bind(formula, coordinates);
  return evaluator.values({}).transpose();
}

// The points at which all the values exist, each with the column that each value takes there.
std::map<double, std::vector<Index>> columns_by_x(const std::vector<SeriesValue>& values,
                                                  const Scope& scope) {
  std::map<double, std::vector<Index>> columns;
  for (const SeriesValue& value : values) {
    for (const double x : value.series->x) columns.try_emplace(x);
  }
  Evaluator evaluator;
  for (const SeriesValue& value : values) {
    const Formula formula(value.at, scope);
    for (auto& [x, found] : columns) {
      throw_if_stopped();
      const double at = values_at(formula, Matrix::Constant(1, 1, x), evaluator)[0];
      if (const auto column = column_at(*value.series, at)) found.push_back(*column);
    }
  }
  std::erase_if(columns, [&](const auto& point) { return point.second.size() < values.size(); });
  return columns;
}

// The samples of a nonlinear formula: its values on the replicas, turned into samples again. For a
// jackknife these are Tukey's pseudo-values, less his correction of the bias. Row 0 holds x.
Vector resampled_values(const Formula& formula, Matrix& samples, double scale,
                        Evaluator& evaluator) {
  Matrix means = samples.rowwise().mean();
  means(0, 0) = samples(0, 0);
  const double central = values_at(formula, means, evaluator)[0];
  for (Index row = 1; row < samples.rows(); ++row) scale_about_mean(samples.row(row), scale);
  const Vector replicas = values_at(formula, samples, evaluator);
  return central + (replicas.array() - replicas.mean()) / scale;
}

}  // namespace

void require_same_samples(const Series& series, const Series& other) {
  const auto refuse = [&](std::string_view what, const auto& own, const auto& others) {
    throw InputError::at(series.place,
                         "has {}, but {} has {}; the series of one ensemble need the same {}. If "
                         "they are independent, give each its own \"ensemble\"",
                         own, other.place, others, what);
  };
  if (series.samples.rows() != other.samples.rows()) {
    refuse("samples, in the same order", fmt::format("{} samples", series.samples.rows()),
           other.samples.rows());
  }
  if (series.replica_lengths() != other.replica_lengths()) {
    refuse("replicas",
           fmt::format("replicas of {} samples", fmt::join(series.replica_lengths(), " + ")),
           fmt::format("{}", fmt::join(other.replica_lengths(), " + ")));
  }
  const auto [own, others] = std::ranges::mismatch(series.configurations, other.configurations);
  if (own != series.configurations.end() && others != other.configurations.end()) {
    refuse("configurations", fmt::format("the configuration {}", *own), *others);
  }
  const auto kind_of = [](const Series& of) {
    if (of.given_as != Resampling::bootstrap) return std::string("no bootstrap");
    return of.drawn_from == 0 ? "a bootstrap" : fmt::format("a bootstrap of {}", of.drawn_from);
  };
  if (kind_of(series) != kind_of(other)) refuse("kind of samples", kind_of(series), kind_of(other));
  const auto bins_of = [](const Series& of) {
    return of.bin ? fmt::format("bins of {}", *of.bin) : "no \"bin\" of its own";
  };
  if (series.bin != other.bin) refuse("bins", bins_of(series), bins_of(other));
}

void restore_samples(Series& series, Resampling given_as) {
  series.given_as = given_as;
  if (given_as == Resampling::none || series.samples.rows() < 2) return;
  for (auto column : series.samples.colwise()) scale_about_mean(column, 1 / replica_scale(series));
}

void add_replica(Series& series, Series replica) {
  const Index points = series.samples.cols(), added = replica.samples.rows();
  if (replica.samples.cols() != points) {
    throw InputError::at(replica.place, "has {} points, but the replica in {} has {}",
                         replica.samples.cols(), series.place, points);
  }
  if (replica.x != series.x) {
    throw InputError::at(replica.place, "has other values of x than the replica in {}",
                         series.place);
  }
  if (series.given_as == Resampling::bootstrap || replica.given_as == Resampling::bootstrap) {
    throw InputError::at(replica.place, "cannot be joined as a run of a chain with a bootstrap");
  }
  const Index entries = (series.samples.rows() + added) * points;
  if (entries > limits::MATRIX_ENTRIES) {
    throw InputError::at(replica.place, "takes the replicas above the limit of {} values",
                         limits::MATRIX_ENTRIES);
  }
  series.replicas = series.replica_lengths();
  for (const Index length : replica.replica_lengths()) series.replicas.push_back(length);
  for (const Index number : replica.configurations) series.configurations.push_back(number);
  series.samples.conservativeResize(entries / points, points);
  series.samples.bottomRows(added) = replica.samples;
  series.gaps.merge(replica.gaps);
}

void fold(Series& series, double period, std::vector<std::string>& notes) {
  const double length = std::abs(period), sign = period < 0 ? -1 : 1;
  Series folded = shaped_like(series, folded_x(series, length, period < 0));
  Index pairs = 0, far_apart = 0;
  for (Index point = 0; point < folded.x.size(); ++point) {
    const std::optional<Index> own = column_at(series, folded.x[point]);
    const std::optional<Index> mirror = column_at(series, length - folded.x[point]);
    // A point that has no mirror image, as x = 0 seldom has, stands for both.
    Vector forward, backward;
    if (own) forward = series.samples.col(*own);
    if (mirror) backward = sign * series.samples.col(*mirror);
    folded.samples.col(point) = ((own ? forward : backward) + (mirror ? backward : forward)) / 2;
    if (own) inherit_gap(series, *own, folded, point);
    if (mirror) inherit_gap(series, *mirror, folded, point);
    if (!own || !mirror || own == mirror) continue;
    ++pairs;
    far_apart += is_far_from_zero(forward - backward) ? 1 : 0;
  }
  if (pairs == 0) {
    notes.push_back(fmt::format(
        "{}: fold = {} averages no points, since none has its mirror image. Check the period.",
        series.place, period));
  } else if (4 * far_apart > pairs) {
    notes.push_back(fmt::format(
        "{}: {} of the {} pairs of points that fold = {} averages are more than {} standard errors "
        "apart. Check the period, its sign, x, and whether the rows are \"resampled\".",
        series.place, far_apart, pairs, period, FAR_APART));
  }
  series = std::move(folded);
}

Series derived_series(const std::string& name, const FormulaText& formula,
                      const std::vector<SeriesValue>& values, const Constants& constants) {
  const Series& first = *values.front().series;
  std::vector<std::string> names = {"x"};
  for (const SeriesValue& value : values) {
    if (value.series->ensemble != first.ensemble) {
      throw InputError::at(formula.place,
                           "\"{}\" mixes the ensembles \"{}\" and \"{}\"; fit their series side by "
                           "side, and put the formula among the observables",
                           name, first.ensemble, value.series->ensemble);
    }
    require_same_samples(*value.series, first);
    names.push_back(value.name);
  }
  Scope scope = {.variables = std::span(names).first(1), .constants = &constants};
  const std::map<double, std::vector<Index>> columns = columns_by_x(values, scope);
  if (columns.empty()) {
    throw InputError::at(formula.place, "\"{}\" has no x at which all its values exist", name);
  }
  const Formula of_samples(formula, {.variables = names, .constants = &constants});
  scope.parameters.assign(names.begin() + 1, names.end());
  const bool is_linear = Formula(formula, scope).is_linear();

  std::vector<double> x;
  x.reserve(columns.size());
  for (const auto& point : columns) x.push_back(point.first);
  Series series = shaped_like(first, x);
  series.name = name;
  series.place = fmt::format("{}: {}", formula.place, name);
  Matrix inputs(names.size(), series.samples.rows());
  Evaluator evaluator;
  for (Index point = 0; point < series.x.size(); ++point) {
    throw_if_stopped();
    inputs.row(0).fill(x[point]);
    for (Index i = 0; i < std::ssize(values); ++i) {
      const Index column = columns.at(x[point])[i];
      inputs.row(1 + i) = values[i].series->samples.col(column);
      inherit_gap(*values[i].series, column, series, point);
    }
    series.samples.col(point) =
        is_linear ? values_at(of_samples, inputs, evaluator)
                  : resampled_values(of_samples, inputs, replica_scale(series), evaluator);
    if (series.samples.col(point).allFinite()) continue;
    series.gaps.try_emplace(
        point, series.place + ": the formula is not finite there, for the means or a replica");
  }
  return series;
}

}  // namespace abic::average
