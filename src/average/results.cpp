#include "abic/average/results.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <iterator>
#include <tuple>

#include "abic/average/memory_needs.h"
#include "abic/average/resampling_note.h"
#include "abic/core/error.h"
#include "abic/core/weights.h"

namespace abic::average {
namespace {

// A p-value below this is no fit.
constexpr double POOR_FIT = 0.01;
// Few samples are named as the cause of a large χ² if they raise it by this factor.
constexpr double NOTABLE_GROWTH = 1.2;
// Fewer degrees of freedom are rounding, or those of priors too wide to test.
constexpr double LEAST_DOF = 1e-6;
// Rival minima are noted if they hold this share of the probability outside the 95% interval.
constexpr double NOTABLE_RIVALS = 0.05;

void add_notes_on_data(Results& results) {
  if (!results.fitted) {
    results.notes.emplace_back("BPIC and PPIC are absent: they need the models and the data.");
    return;
  }
  if (!results.fitted->analysis.is_correlated) {
    results.notes.emplace_back(
        "The fits are uncorrelated. Their errors, p-values and BAIC allow for the correlations; "
        "BPIC, PPIC, Q and the evidence cannot, and are absent.");
  } else if (results.fitted->samples == 0) {
    const bool are_means = results.fitted->ensembles.front().rows == 0;
    results.notes.push_back(fmt::format("PPIC is absent: it needs samples, and these data are {}.",
                                        are_means ? "means" : "a bootstrap"));
  }
  const Covariances& covariances = results.covariances;
  if (covariances.budget.sources.empty() && !covariances.of_observables.isZero(0)) {
    results.notes.emplace_back("There are too many observables and points for an error budget.");
  }
  const std::vector<std::string>& variables = results.fitted->points.variables;
  // A job with `keep` has named the variables of its cuts.
  if (variables.size() > 1 && results.fits.values.col(FitTable::CUT).maxCoeff() > 0 &&
      std::ranges::all_of(results.fitted->analysis.models, &FitModel::has_plain_ranges)) {
    results.notes.push_back(
        fmt::format("The ranges are in the first variable, {}.", variables.front()));
  }
}

// The p-value takes the covariance as exact. This says so if that explains a large χ².
std::string note_on_few_samples(const Results& results, Index row) {
  const Analysis& analysis = results.fitted->analysis;
  if (!analysis.is_correlated || analysis.svd_cut > 0) return "";
  double freedom = 0;
  for (const Ensemble& ensemble : results.fitted->ensembles) {
    freedom += static_cast<double>(ensemble.samples - 1);
  }
  const auto [chi2, dof] = results.fits.standard_chi2(row);
  if (!(dof >= 1 && freedom > dof)) return "";
  const double growth = freedom / (freedom - dof);
  // Hotelling's χ² / (dof × growth) follows F, whose logarithm is nearly normal.
  const double spread = std::sqrt(2 * growth / dof);
  if (growth < NOTABLE_GROWTH || std::log(chi2 / (dof * growth)) > 3 * spread) return "";
  return fmt::format(
      " That may be no fault of the models: with a covariance from so few samples, χ² is "
      "typically {:.2g} times as large.",
      growth);
}

void add_notes_on_fits(Results& results) {
  const Index hopeless =
      (results.fits.values.col(FitTable::FAILURE).array() == static_cast<double>(Failure::hopeless))
          .count();
  if (hopeless > 0) {
    results.notes.push_back(
        fmt::format("{} of {} fits were slow and were given up, since they could carry no weight.",
                    hopeless, results.fits.size()));
  }
  if (const Index failures = results.fits.failures() - hopeless; failures > 0) {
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
  if (const std::optional<std::string> note = note_on_resampling(results)) {
    return results.notes.push_back(*note);
  }
  double best = NAN;
  for (const Index row : heaviest) {
    // With next to no degrees of freedom, only the priors test a fit.
    const bool is_untested = results.fits.values(row, FitTable::EFFECTIVE_DOF) < 1 &&
                             results.fitted->analysis.is_correlated;
    best = std::fmax(best, is_untested ? results.q_value(row) : results.p_value(row));
    if (best >= POOR_FIT) break;
  }
  if (best < POOR_FIT) {
    results.notes.push_back(fmt::format(
        "None of the candidates that carry the weight fits the data: the best p-value is {:.2g}.{}",
        best, results.fitted ? note_on_few_samples(results, heaviest.front()) : ""));
  }
}

void add_note_on_svd_cut(Results& results) {
  Index heaviest = 0;
  results.leading().weights.maxCoeff(&heaviest);
  const auto values = results.fits.values.row(heaviest);
  if (!(values[FitTable::RAISED_MODES] > 0)) return;
  results.notes.push_back(fmt::format(
      "The SVD cut raised {} of the {} modes of {}, which lowers χ², so p and Q read too high.",
      values[FitTable::RAISED_MODES], values[FitTable::DOF] + values[FitTable::K],
      results.label(heaviest)));
}

// The sum of some effect of the rivals, and the candidate that has the largest.
struct RivalEffect {
  void add(Index of, double size) {
    sum += size;
    if (size > largest) std::tie(largest, row) = std::pair(size, of);
  }

  double sum = 0;
  double largest = 0;
  Index row = 0;
};

// Rivals would change the answer if they hold a fair share of the probability well outside the
// error, or would take away half the variance; and so would those passed over, if they doubled it.
void add_notes_on_rivals(Results& results, const std::map<Index, Rival>& rivals) {
  RivalEffect outside, narrowing, widening;
  const Weighting& leading = results.leading();
  for (const auto& [row, rival] : rivals) {
    const Average& average = leading.observables[rival.observable];
    const auto squared_distance = [&](double value) {
      return std::pow((value - average.mean) / average.total(), 2);
    };
    const double weight = leading.weights[row], there = squared_distance(rival.value);
    const double change = there - squared_distance(results.fits.mean(row, rival.observable));
    if (there > NORMAL_95 * NORMAL_95) outside.add(row, weight * rival.share);
    if (rival.is_lower) widening.add(row, weight * change);
    if (!rival.is_lower && change < 0) narrowing.add(row, -weight * change);
  }
  const auto example = [&](Index row) {
    const Rival& rival = rivals.at(row);
    return fmt::format(
        "{} has one with {} = {:.6g} in place of {:.6g}, and {:.2g}% of its probability",
        results.label(row), results.observables[rival.observable], rival.value,
        results.fits.mean(row, rival.observable), 100 * rival.share);
  };
  if (outside.sum > NOTABLE_RIVALS || narrowing.sum > 0.5) {
    results.notes.push_back(fmt::format(
        "Rival minima would change the answer: {}. Write the formula or the priors so that only "
        "one is possible.",
        example(outside.sum > NOTABLE_RIVALS ? outside.row : narrowing.row)));
  }
  if (widening.sum > 1) {
    results.notes.push_back(fmt::format(
        "Rival minima that are lower but less probable were passed over: {}. Priors that exclude "
        "them would settle it.",
        example(widening.row)));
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
  for (const auto& [criterion, estimates] : averaged.criteria) {
    const auto first_on_grid = estimates.begin() + std::ssize(results.observables);
    results.weightings.push_back({.criterion = criterion,
                                  .weights = results.fits.weights(criterion),
                                  .observables = {estimates.begin(), first_on_grid},
                                  .function = {first_on_grid, estimates.end()}});
  }
  add_notes_on_data(results);
  add_notes_on_fits(results);
  add_note_on_svd_cut(results);
  add_notes_on_rivals(results, averaged.rivals);
}

// All that needs the averager, whose minima and formulas are freed afterwards.
struct Inspected {
  AveragedFits averaged;
  FittedParameters parameters = {};
  std::optional<Comparison> comparison = {};
  Covariances covariances = {};
};

Inspected fit_and_inspect(const runner::Ranks& ranks, const Task& task) {
  Averager averager(task.analysis, task.observations, task.grid);
  Inspected result = {averager.average(ranks)};
  if (!ranks.any(ranks.is_root() && result.averaged.has_average())) return result;
  result.covariances = add_errors(ranks, averager, result.averaged, task.covariances);
  result.parameters = fitted_parameters(ranks, averager, result.averaged);
  if (task.wants_figures) {
    result.comparison = compare_with_data(ranks, averager, result.averaged.fits,
                                          leading_criterion(task.analysis, task.observations));
  }
  return result;
}

Fitted fitted_from(Task task) {
  Observations& data = task.observations;
  std::vector<Candidate> candidates = task.analysis.candidates();
  const Vector through_inputs =
      task.analysis.inputs.covariance_with_points(data.points.size()).colwise().squaredNorm();
  std::vector<std::string> checksums = checksums_of(data.points, data.mean);
  std::ranges::copy(task.analysis.inputs.checksums, std::back_inserter(checksums));
  return {.analysis = std::move(task.analysis),
          .candidates = std::move(candidates),
          .points = std::move(data.points),
          .mean = std::move(data.mean),
          .standard_error = (data.covariance.diagonal() + through_inputs).cwiseSqrt(),
          .checksums = std::move(checksums),
          .samples = data.samples,
          .grid = std::move(task.grid),
          .ensembles = std::move(data.ensembles)};
}

}  // namespace

const Weighting& Results::leading() const {
  return weightings.back().criterion == PPIC ? weightings.back() : weightings.front();
}

double Results::p_value(Index row) const {
  const auto [chi2, dof] =
      fitted ? fits.standard_chi2(row)
             : std::pair(fits.values(row, FitTable::CHI2), fits.values(row, FitTable::DOF));
  return dof > LEAST_DOF ? chi2_p_value(chi2, dof) : NAN;
}

double Results::q_value(Index row) const {
  if (fitted && !fitted->analysis.is_correlated) return NAN;
  const auto values = fits.values.row(row);
  const Index flat =
      fitted ? fitted->model_of(row).count_flat_priors(fitted->candidates[row].variant) : 0;
  return chi2_p_value(values[FitTable::CHI2] + values[FitTable::CHI2_PRIOR],
                      values[FitTable::DOF] + values[FitTable::K] - static_cast<double>(flat));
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
    auto [averaged, parameters, comparison, covariances] = fit_and_inspect(ranks, task);
    if (!ranks.is_root()) return;
    for (const NamedFormula& observable : task.analysis.observables) {
      results.observables.push_back(observable.name);
    }
    results.notes = std::move(notes);
    results.covariances = std::move(covariances);
    Fitted& fitted = results.fitted.emplace(fitted_from(std::move(task)));
    fitted.parameters = std::move(parameters);
    fitted.comparison = std::move(comparison);
    add_fits(results, std::move(averaged));
    const Weighting& leading = results.leading();
    if (fitted.analysis.is_correlated) {
      fitted.evidence =
          weigh_by_evidence(fitted.analysis, fitted.points, results.fits, leading.weights);
    }
    if (!fitted.comparison) return;
    fitted.variations =
        split_by_variation(fitted.analysis, results.fits, leading.weights, leading.observables);
  });
  return results;
}

Results average(FinishedFits fits, Subset subset, std::vector<std::string> notes) {
  Results results;
  results.observables = std::move(fits.observables);
  results.notes = std::move(notes);
  results.finished_names = std::move(fits.names);
  AveragedFits averaged = average_finished(std::move(fits.table), subset);
  results.covariances = add_errors_to_finished(averaged, fits.samples);
  add_fits(results, std::move(averaged));
  return results;
}

}  // namespace abic::average
