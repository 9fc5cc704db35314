#include "abic/average/results.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "abic/average/memory_needs.h"
#include "abic/core/error.h"
#include "abic/core/weights.h"

namespace abic::average {
namespace {

// The share of the weight that counts as all of it.
constexpr double ALL_THE_WEIGHT = 0.99;
// A p-value below this is no fit.
constexpr double POOR_FIT = 0.01;

Vector p_values_of(const FitTable& fits) {
  Vector p_values(fits.size());
  for (Index row = 0; row < fits.size(); ++row) {
    const double dof = fits.values(row, FitTable::DOF);
    p_values[row] = std::isnan(dof) ? dof : chi2_p_value(fits.values(row, FitTable::CHI2), dof);
  }
  return p_values;
}

void add_notes_on_data(Results& results) {
  if (!results.fitted) {
    results.notes.emplace_back("BPIC and PPIC are absent: they need the models and the data.");
    return;
  }
  if (results.fitted->samples == 0) {
    results.notes.emplace_back("PPIC is absent: it needs samples, and these data are means.");
  }
  const std::vector<std::string>& variables = results.fitted->points.variables;
  if (variables.size() > 1 && results.fits.values.col(FitTable::CUT).maxCoeff() > 0) {
    results.notes.push_back(
        fmt::format("The ranges are in the first variable, {}.", variables.front()));
  }
}

void add_notes_on_fits(Results& results) {
  if (const Index failures = results.fits.failures(); failures > 0) {
    results.notes.push_back(
        fmt::format("{} of {} fits failed from every start, and have no weight.", failures,
                    results.fits.size()));
  }
  const std::vector<Index> heaviest = heaviest_candidates(results.leading().weights);
  if (heaviest.size() == 1) {
    results.notes.push_back(fmt::format(
        "One candidate, {}, carries all the weight, so the systematic error says little.",
        results.label(heaviest.front())));
  }
  double best = NAN;
  for (const Index row : heaviest) best = std::fmax(best, results.p_values[row]);
  if (best < POOR_FIT) {
    results.notes.push_back(fmt::format(
        "None of the candidates that carry the weight fits the data: the best p-value is {:.2g}.",
        best));
  }
}

// Completes results that so far have only their names and the notes on reading.
void add_fits(Results& results, AveragedFits averaged) {
  const bool has_average = averaged.has_average();
  results.fits = std::move(averaged.fits);
  if (!has_average) {
    const std::string place = results.fitted ? results.fitted->model_of(0).place : "";
    throw InputError::at(place, "every fit failed, from every start; for {}, {}", results.label(0),
                         describe(results.fits.failure(0)));
  }
  results.p_values = p_values_of(results.fits);
  for (const auto& [criterion, estimates] : averaged.criteria) {
    const auto first_on_grid = estimates.begin() + std::ssize(results.observables);
    results.weightings.push_back({.criterion = criterion,
                                  .weights = results.fits.weights(criterion),
                                  .observables = {estimates.begin(), first_on_grid},
                                  .function = {first_on_grid, estimates.end()}});
  }
  add_notes_on_data(results);
  add_notes_on_fits(results);
}

Fitted fitted_from(Task task) {
  Observations& data = task.observations;
  std::vector<Candidate> candidates = task.analysis.candidates();
  return {.analysis = std::move(task.analysis),
          .candidates = std::move(candidates),
          .points = std::move(data.points),
          .mean = std::move(data.mean),
          .standard_error = data.covariance.diagonal().cwiseSqrt(),
          .samples = data.samples,
          .grid = std::move(task.grid)};
}

}  // namespace

const Weighting& Results::leading() const {
  return weightings.back().criterion == PPIC ? weightings.back() : weightings.front();
}

std::string Results::model_name(Index row) const {
  if (!fitted) return finished_names[row];
  return fitted->model_of(row).name_of(fitted->candidates[row].variant);
}

std::string Results::label(Index row) const {
  if (!fitted) return model_name(row);
  const FitModel& model = fitted->model_of(row);
  if (model.ranges() == 1 && fits.values(row, FitTable::CUT) == 0) return model_name(row);
  return model_name(row) + " " + model.describe_range(fitted->bounds_of(row));
}

Results average(const runner::Ranks& ranks, Task task, std::vector<std::string> notes) {
  Results results;
  ranks.together([&] {
    require_memory_to_average(task.analysis, task.observations, task.grid, ranks.is_root());
    AveragedFits averaged = Averager(task.analysis, task.observations, task.grid).average(ranks);
    if (!ranks.is_root()) return;
    for (const NamedFormula& observable : task.analysis.observables) {
      results.observables.push_back(observable.name);
    }
    results.notes = std::move(notes);
    results.fitted = fitted_from(std::move(task));
    add_fits(results, std::move(averaged));
  });
  return results;
}

Results average(FinishedFits fits, Subset subset, std::vector<std::string> notes) {
  Results results;
  results.observables = std::move(fits.observables);
  results.notes = std::move(notes);
  results.finished_names = std::move(fits.names);
  add_fits(results, average_finished(std::move(fits.table), subset));
  return results;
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
