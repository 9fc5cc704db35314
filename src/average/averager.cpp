#include "abic/average/averager.h"

#include "abic/average/pass.h"
#include "abic/runner/share.h"

namespace abic::average {
namespace {

CriterionAverages average_observables(const FitTable& fits, Criterion criterion) {
  RunningAverage average((fits.values.cols() - FitTable::ESTIMATES) / 2);
  for (Index row = 0; row < fits.size(); ++row) {
    average.add(fits.score(row, criterion), fits.estimates(row));
  }
  return {criterion, average.averages()};
}

std::vector<Index> rows_with_any_weight(const AveragedFits& averaged) {
  if (!averaged.has_average()) return {};
  Vector sums = Vector::Zero(averaged.fits.size());
  for (const CriterionAverages& under : averaged.criteria) {
    sums += averaged.fits.weights(under.criterion);
  }
  std::vector<Index> rows;
  for (Index row = 0; row < sums.size(); ++row) {
    if (sums[row] > 0) rows.push_back(row);
  }
  return rows;
}

}  // namespace

std::vector<Criterion> criteria_for(const Analysis& analysis, bool has_samples) {
  if (!analysis.is_correlated) return {BAIC};
  if (!has_samples) return {BAIC, BPIC};
  return {BAIC, BPIC, PPIC};
}

Criterion leading_criterion(const Analysis& analysis, const Observations& observations) {
  return criteria_for(analysis, observations.samples > 0).back() == PPIC ? PPIC : BAIC;
}

Averager::Averager(const Analysis& analysis, const Observations& observations, const Matrix& grid)
    : observations_(observations), grid_(grid), fitter_(analysis, observations) {}

AveragedFits Averager::average(const runner::Ranks& ranks) {
  AveragedFits result;
  ranks.together([&] {
    fitter_.forget_data();
    SearchResult found = search_for_minima(ranks, fitter_);
    minima_ = std::move(found.minima);
    result = {std::move(found.fits), {}, std::move(found.rivals)};
    if (ranks.is_root()) {
      for (const Criterion criterion : criteria_for(analysis(), observations_.samples > 0)) {
        result.criteria.push_back(average_observables(result.fits, criterion));
      }
    }
    if (grid_.cols() > 0) average_on_grid(ranks, result);
  });
  return result;
}

void Averager::revisit(const runner::Ranks& ranks, std::vector<Index> rows, std::size_t record_size,
                       const Describe& describe, const Take& take) {
  runner::share(ranks, rows);
  const auto describe_item = [&](Index item, std::span<double> record) {
    const Minimum minimum = fitter_.bind(rows[item]);
    minimum.fit.return_to(minima_.parameters(minima_[rows[item]].best));
    describe(minimum, record);
  };
  const auto take_item = [&](Index item, std::span<const double> record) {
    take(rows[item], record);
  };
  run_pass(ranks, {"candidates", std::ssize(rows), record_size, describe_item, take_item});
}

void Averager::average_on_grid(const runner::Ranks& ranks, AveragedFits& averaged) {
  std::vector<RunningAverage> functions(averaged.criteria.size(), RunningAverage(grid_.cols()));
  const auto describe = [&](const Minimum& minimum, std::span<double> record) {
    minimum.estimate(minimum.model.formula, grid_).write_pairs(record);
  };
  const auto take = [&](Index row, std::span<const double> record) {
    for (std::size_t i = 0; i < functions.size(); ++i) {
      functions[i].add(averaged.fits.score(row, averaged.criteria[i].criterion), record);
    }
  };
  revisit(ranks, ranks.is_root() ? rows_with_any_weight(averaged) : std::vector<Index>(),
          2 * grid_.cols(), describe, take);
  for (std::size_t i = 0; i < functions.size(); ++i) {
    const std::vector<Average> function = functions[i].averages();
    std::vector<Average>& estimates = averaged.criteria[i].estimates;
    estimates.insert(estimates.end(), function.begin(), function.end());
  }
}

AveragedFits average_finished(FitTable fits, Subset subset) {
  for (auto values : fits.values.rowwise()) {
    values[FitTable::CRITERIA] = values[FitTable::CHI2] + penalty(BAIC, subset, values[FitTable::K],
                                                                  values[FitTable::CUT], 0);
  }
  CriterionAverages averages = average_observables(fits, BAIC);
  return {std::move(fits), {std::move(averages)}};
}

}  // namespace abic::average
