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
  if (truth.noise == 0 && truth.floor == 0) {
    throw key_error(origin, "noise", "must be positive, unless there is a floor");
  }
}

void validate_sizes(const ClosureSpec& spec) {
  // A data set's normal numbers, two to a point, are one matrix.
  const Index largest = limits::MATRIX_ENTRIES / (2 * std::max<Index>(1, spec.truth.points.size()));
  for (std::size_t i = 0; i < spec.sizes.size(); ++i) {
    if (spec.sizes[i] >= 2 && spec.sizes[i] <= largest) continue;
    throw key_error(spec.origin.of("sizes", i), "sizes",
                    fmt::format("must be a whole number from 2 to {}", largest));
  }
  if (spec.sizes.empty() || std::ssize(spec.sizes) > limits::CLOSURE_SIZES) {
    throw key_error(spec.origin, "sizes",
                    fmt::format("must have from 1 to {} values", limits::CLOSURE_SIZES));
  }
}

// The true values, in the order of the analysis's observables.
std::vector<double> true_values(const ClosureSpec& spec) {
  const std::vector<NamedNumber>& given = spec.true_observables;
  std::vector<double> values;
  for (const NamedFormula& observable : spec.analysis.observables) {
    const auto found = std::ranges::find(given, observable.name, &NamedNumber::name);
    if (found == given.end()) {
      throw key_error(spec.truth_origin, "observables",
                      fmt::format("lacks the true value of \"{}\"", observable.name));
    }
    values.push_back(found->value);
  }
  return values;
}

}  // namespace

void validate(const ClosureSpec& spec) {
  validate_noise(spec.truth, spec.truth_origin);
  validate_sizes(spec);
  validate(spec.analysis, spec.truth.points);
  for (const NamedNumber& given : spec.true_observables) {
    require_observable(spec.analysis, given.name, given.place);
  }
  // This throws for an observable that has no true value.
  true_values(spec);
}

Closure closure_of(const ClosureSpec& spec) {
  validate(spec);
  Closure closure = {analysis_of(spec.analysis, spec.truth.points), spec.truth, spec.sizes,
                     spec.seed};
  closure.truth.observables = true_values(spec);
  return closure;
}

}  // namespace abic::average
