#include "abic/average/inspection.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "abic/core/safe_norm.h"

namespace abic::average {
namespace {

// The share of the weight that counts as all of it.
constexpr double ALL_THE_WEIGHT = 0.99;
// A job with no more candidates gives the parameters of all.
constexpr Index FEW_CANDIDATES = 1000;
// A candidate with less weight leaves no mark on a figure.
constexpr double INVISIBLE_WEIGHT = 1e-12;
// A value this many standard errors from zero has a sign.
constexpr double CLEAR_SIGN = 3;

// The heaviest under each criterion, the leading one first, and then in a small job the rest.
std::vector<Index> rows_to_inspect(const AveragedFits& averaged) {
  const FitTable& fits = averaged.fits;
  std::vector<Index> rows;
  std::vector<bool> is_listed(fits.size());
  const auto list = [&](Index row) {
    if (!is_listed[row] && fits.failure(row) == Failure::none) rows.push_back(row);
    is_listed[row] = true;
  };
  for (const Criterion criterion : {PPIC, BAIC, BPIC}) {
    if (criterion >= std::ssize(averaged.criteria)) continue;
    std::ranges::for_each(heaviest_candidates(fits.weights(criterion)), list);
  }
  for (Index row = 0; row < fits.size() && fits.size() <= FEW_CANDIDATES; ++row) list(row);
  return rows;
}

// Names the parameters of these rows, and leaves room for their values.
FittedParameters named_parameters(const Averager& averager, const FitTable& fits,
                                  const std::vector<Index>& rows) {
  FittedParameters parameters;
  std::vector<Index>& starts = parameters.starts;
  starts.assign(fits.size() + 1, 0);
  for (const Index row : rows) {
    starts[row + 1] =
        static_cast<Index>(fits.values(row, FitTable::K)) + averager.analysis().inputs.size();
  }
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  parameters.values.resize(starts.back());

  const Analysis& analysis = averager.analysis();
  std::map<std::string_view, Index> positions;
  for (const Index row : rows) {
    Index next = starts[row];
    const Candidate& candidate = averager.candidate(row);
    for (const GaussianPrior* prior :
         analysis.models[candidate.model].priors_of(candidate.variant)) {
      const auto [found, is_new] = positions.emplace(prior->parameter, std::ssize(positions));
      if (is_new) parameters.names.push_back(prior->parameter);
      parameters.values[next++].name = found->second;
    }
  }
  return parameters;
}

// For each point, the one with which it gives an effective mass, or -1.
std::vector<Index> later_points(const Observations& data) {
  const Points& points = data.points;
  std::vector<std::vector<Index>> by_series(points.series.size());
  for (Index point = 0; point < points.size(); ++point) {
    by_series[points.series_of(point)].push_back(point);
  }
  const auto sign_of = [&](Index point) {
    const double clear = CLEAR_SIGN * std::sqrt(data.covariance(point, point));
    return (data.mean[point] > clear ? 1 : 0) - (data.mean[point] < -clear ? 1 : 0);
  };
  std::vector<Index> later(points.size(), -1);
  for (std::vector<Index>& own : by_series) {
    std::ranges::stable_sort(own, {}, [&](Index point) { return points.x(point); });
    std::size_t changes = 0;
    for (std::size_t i = 1; i < own.size(); ++i) {
      changes += sign_of(own[i - 1]) * sign_of(own[i]) < 0 ? 1 : 0;
    }
    const std::size_t step = changes > 1 ? 2 : 1;
    for (std::size_t i = step; i < own.size(); ++i) later[own[i - step]] = own[i];
  }
  return later;
}

void add_effective_mass(const Observations& data, const std::vector<Index>& later,
                        Comparison& comparison) {
  comparison.effective_mass.setConstant(data.points.size(), NAN);
  comparison.effective_mass_error = comparison.effective_mass;
  for (Index i = 0; i < data.points.size(); ++i) {
    const Index j = later[i];
    if (j < 0 || !(data.mean[i] / data.mean[j] > 0)) continue;
    const double step = data.points.x(j) - data.points.x(i);
    const auto relative = [&](Index a, Index b) {
      return data.covariance(a, b) / data.mean[a] / data.mean[b];
    };
    comparison.effective_mass[i] = std::log(data.mean[i] / data.mean[j]) / step;
    comparison.effective_mass_error[i] =
        std::sqrt(std::max(0.0, relative(i, i) + relative(j, j) - 2 * relative(i, j))) / step;
  }
}

// Writes the mean and the standard deviation of a fit's effective mass at each point.
void write_effective_mass(const Estimates& f, const Points& points, const std::vector<Index>& later,
                          std::span<double> pairs) {
  std::ranges::fill(pairs, NAN);
  for (Index i = 0; i < points.size(); ++i) {
    const Index j = later[i];
    if (j < 0) continue;
    const double step = points.x(j) - points.x(i);
    pairs[2 * i] = std::log(f.means[i] / f.means[j]) / step;
    pairs[2 * i + 1] =
        safe_norm(f.errors.col(i) / f.means[i] - f.errors.col(j) / f.means[j]) / step;
  }
}

// The data's coordinates, with the grid's values of the variables that it holds fixed. If it holds
// all, the first stays. Empty if there is nothing to move, or no one curve to move it to.
Matrix shifted_coordinates(const Points& points, const Matrix& grid) {
  const Index variables = std::ssize(points.variables);
  if (variables == 1 || grid.cols() == 0) return {};
  const Eigen::ArrayXd spans =
      (grid.rowwise().maxCoeff() - grid.rowwise().minCoeff()).head(variables);
  if ((spans > 0).count() > 1) return {};
  Index along = 0;
  spans.maxCoeff(&along);
  Matrix shifted = points.coordinates;
  for (Index variable = 0; variable < variables; ++variable) {
    if (variable != along) shifted.row(variable).fill(grid(variable, 0));
  }
  return shifted;
}

bool describes(const FitModel& model, Index series) {
  return std::ranges::count(model.parts, series, &Part::series) > 0;
}

}  // namespace

FittedParameters fitted_parameters(const runner::Ranks& ranks, Averager& averager,
                                   const AveragedFits& averaged) {
  FittedParameters parameters;
  std::vector<Index> rows;
  if (ranks.is_root()) {
    rows = rows_to_inspect(averaged);
    parameters = named_parameters(averager, averaged.fits, rows);
    std::ranges::sort(rows);
  }
  const Index most = std::max<Index>(1, averager.analysis().most_parameters());
  const auto describe = [](const Minimum& minimum, std::span<double> record) {
    const auto [means, pulls, steps] = minimum.model.substitutions.quantities(
        minimum.fit.parameters(), minimum.fit.factor().covariance_factor());
    Matrix errors;
    minimum.find_errors(steps, errors);
    for (Index a = 0; a < means.size(); ++a) {
      record[3 * a] = means[a];
      record[3 * a + 1] = safe_norm(errors.col(a));
      record[3 * a + 2] = pulls[a];
    }
  };
  const auto take = [&](Index row, std::span<const double> record) {
    const Candidate& candidate = averager.candidate(row);
    const auto priors = averager.analysis().models[candidate.model].priors_of(candidate.variant);
    for (Index a = 0; a < std::ssize(parameters.of(row)); ++a) {
      FittedParameter& parameter = parameters.values[parameters.starts[row] + a];
      parameter = {parameter.name, record[3 * a], record[3 * a + 1], record[3 * a + 2]};
      if (priors[a]->kind == PriorKind::flat) parameter.pull = NAN;
      if (priors[a]->kind != PriorKind::log_normal) continue;
      parameter.mean = std::exp(parameter.mean);
      parameter.sd *= parameter.mean;
    }
  };
  averager.revisit(ranks, std::move(rows), 3 * most, describe, take);
  return parameters;
}

Comparison compare_with_data(const runner::Ranks& ranks, Averager& averager, const FitTable& fits,
                             Criterion leading) {
  const Analysis& analysis = averager.analysis();
  const Observations& observations = averager.observations();
  const Points& points = observations.points;
  const Index size = points.size();
  const bool has_mass = points.variables.size() == 1;
  const std::vector<Index> later = later_points(observations);
  const Matrix shifted = shifted_coordinates(points, averager.grid());
  const Matrix as_fitted = analysis.inputs.with_loadings(points.coordinates);
  // A record has the function at the points, and then its effective mass or its shifted values.
  const auto describe = [&](const Minimum& minimum, std::span<double> record) {
    const Estimates& f = minimum.estimate(minimum.model.formula, as_fitted);
    f.write_pairs(record);
    const std::span<double> rest = record.subspan(2 * size);
    std::ranges::fill(rest, NAN);
    if (has_mass) write_effective_mass(f, points, later, rest);
    if (shifted.size() > 0) minimum.estimate(minimum.model.formula, shifted).write_pairs(rest);
    const FitModel& own = analysis.models[averager.candidate(minimum.row).model];
    for (Index i = 0; i < size; ++i) {
      if (describes(own, points.series_of(i))) continue;
      record[2 * i] = rest[2 * i] = NAN;
    }
  };

  std::vector<Index> rows;
  Index heaviest = 0;
  if (ranks.is_root()) {
    const Vector weights = fits.weights(leading);
    weights.maxCoeff(&heaviest);
    for (Index row = 0; row < fits.size(); ++row) {
      if (weights[row] > INVISIBLE_WEIGHT) rows.push_back(row);
    }
  }
  Comparison comparison;
  RunningAverage running(2 * size);
  const auto take = [&](Index row, std::span<const double> record) {
    running.add(fits.score(row, leading), record);
    if (row != heaviest) return;
    const Vector fitted = Matrix::Map(record.data(), size, 2).col(0);
    comparison.residual =
        (observations.mean - fitted).cwiseQuotient(observations.covariance.diagonal().cwiseSqrt());
  };
  averager.revisit(ranks, std::move(rows), 4 * size, describe, take);
  if (!ranks.is_root()) return comparison;

  const FitModel& model = analysis.models[averager.candidate(heaviest).model];
  const KeptPoints kept(model, model.bounds_of(averager.candidate(heaviest).range), points);
  for (Index i = 0; i < size; ++i) comparison.is_kept.push_back(kept.contains(points, i));
  const std::vector<Average> averages = running.averages();
  comparison.function.assign(averages.begin(), averages.begin() + size);
  if (has_mass) {
    add_effective_mass(observations, later, comparison);
    comparison.fitted_effective_mass.assign(averages.begin() + size, averages.end());
  }
  if (shifted.size() > 0) comparison.shifted = observations.mean;
  for (Index i = 0; i < comparison.shifted.size(); ++i) {
    comparison.shifted[i] += averages[size + i].mean - averages[i].mean;
  }
  return comparison;
}

std::vector<Index> heaviest_candidates(const Vector& weights) {
  std::vector<Index> order(weights.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](Index row) { return weights[row]; });
  std::size_t count = 0;
  double sum = 0;
  while (sum < ALL_THE_WEIGHT && count < order.size()) {
    sum += weights[order[count]];
    ++count;
  }
  order.resize(count);
  return order;
}

}  // namespace abic::average
