#include "abic/average/closure_spec.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "abic/core/limits.h"

namespace abic::average {
namespace {

void validate_noise(const Truth& truth, const Origin& origin) {
  if (!(truth.noise >= 0)) throw key_error(origin, "noise", "must not be negative");
  if (!(truth.floor >= 0)) throw key_error(origin, "floor", "must not be negative");
  if (!(std::abs(truth.correlation) < 1)) {
    throw key_error(origin, "correlation", "must lie between -1 and 1");
  }
  if (!(std::abs(truth.ensembles.front().autocorrelation.decay) < 1)) {
    throw key_error(origin, "autocorrelation", "must lie between -1 and 1");
  }
  if (truth.noise == 0 && truth.floor == 0) {
    throw key_error(origin, "noise", "must be positive, unless there is a floor");
  }
}

const Points& points_of(const ClosureSpec& spec) {
  const auto* fitted = std::get_if<FittedSpec>(&spec.truth);
  return fitted != nullptr ? fitted->data.points() : std::get<MadeUpSpec>(spec.truth).truth.points;
}

// Zero if the data do not state it.
Index size_of(const Data& data) {
  return largest_size(ensembles_like(data));
}

// Each ensemble needs two bins.
Index smallest_size(const ClosureSpec& spec) {
  const auto* fitted = std::get_if<FittedSpec>(&spec.truth);
  const std::vector<TrueEnsemble> ensembles =
      fitted != nullptr ? ensembles_like(fitted->data)
                        : std::get<MadeUpSpec>(spec.truth).truth.ensembles;
  Index smallest = 0;
  for (const TrueEnsemble& ensemble : ensembles) {
    const Index own = ensemble.chain.samples();
    smallest =
        std::max(smallest, (2 * ensemble.chain.bin * largest_size(ensembles) + own - 1) / own);
  }
  return smallest;
}

void validate_sizes(const ClosureSpec& spec) {
  // A data set's normal numbers, two to a point, are one matrix.
  const Index largest = limits::MATRIX_ENTRIES / (2 * std::max<Index>(1, points_of(spec).size()));
  const auto* fitted = std::get_if<FittedSpec>(&spec.truth);
  if (!spec.sizes) {
    if (fitted != nullptr && size_of(fitted->data) <= largest) return;
    throw key_error(spec.origin, "sizes",
                    fmt::format("must be given, with numbers up to {}", largest));
  }
  if (fitted != nullptr && size_of(fitted->data) == 0) {
    throw key_error(spec.origin, "sizes",
                    "needs the number of samples behind the means, as \"samples\" in \"data\"");
  }
  const std::vector<Index>& sizes = *spec.sizes;
  const Index smallest = smallest_size(spec);
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    if (sizes[i] >= smallest && sizes[i] <= largest) continue;
    throw key_error(spec.origin.of("sizes", i), "sizes",
                    fmt::format("must be a whole number from {} to {}", smallest, largest));
  }
  if (sizes.empty() || std::ssize(sizes) > limits::CLOSURE_SIZES) {
    throw key_error(spec.origin, "sizes",
                    fmt::format("must have from 1 to {} values", limits::CLOSURE_SIZES));
  }
}

// The true values, in the order of the analysis's observables.
std::vector<double> true_values(const MadeUpSpec& spec, const AnalysisSpec& analysis) {
  const std::vector<NamedNumber>& given = spec.true_observables;
  std::vector<double> values;
  for (const NamedFormula& observable : analysis.observables) {
    const auto found = std::ranges::find(given, observable.name, &NamedNumber::name);
    if (found == given.end()) {
      throw key_error(spec.origin, "observables",
                      fmt::format("lacks the true value of \"{}\"", observable.name));
    }
    values.push_back(found->value);
  }
  return values;
}

}  // namespace

void validate(const ClosureSpec& spec) {
  const auto* made_up = std::get_if<MadeUpSpec>(&spec.truth);
  if (made_up != nullptr) validate_noise(made_up->truth, made_up->origin);
  validate_sizes(spec);
  validate(spec.analysis, points_of(spec));
  if (made_up == nullptr) return;
  for (const NamedNumber& given : made_up->true_observables) {
    require_observable(spec.analysis, given.name, given.place);
  }
  // This throws for an observable that has no true value.
  true_values(*made_up, spec.analysis);
}

Closure closure_of(ClosureSpec spec, std::vector<std::string>& notes) {
  validate(spec);
  Closure closure;
  closure.analysis = analysis_of(spec.analysis, points_of(spec));
  closure.seed = spec.seed;
  if (auto* fitted = std::get_if<FittedSpec>(&spec.truth)) {
    add_inputs(spec.inputs, closure.analysis, fitted->data.observations, notes);
    closure.truth = fitted_truth(closure.analysis, fitted->data, fitted->model, spec.origin, notes);
    closure.sizes = {size_of(fitted->data)};
  } else {
    const auto& made_up = std::get<MadeUpSpec>(spec.truth);
    Observations no_data;
    no_data.points = made_up.truth.points;
    add_inputs(spec.inputs, closure.analysis, no_data, notes);
    closure.truth = made_up.truth;
    closure.truth.inputs.setZero(closure.analysis.inputs.size());
    closure.truth.observables = true_values(made_up, spec.analysis);
  }
  if (spec.sizes) closure.sizes = *spec.sizes;
  return closure;
}

}  // namespace abic::average
