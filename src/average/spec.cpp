#include "abic/average/spec.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "abic/core/limits.h"

namespace abic::average {
namespace {

// The square of a prior's width and its inverse must both be finite.
constexpr double NARROWEST_PRIOR = 1e-150;
constexpr double WIDEST_PRIOR = 1e150;

// Sees that each name that formulas use means one thing.
class Names {
 public:
  explicit Names(const Points& points) : variables_(points.variables) {}

  void require_free(const std::string& name, const std::string& place) const {
    if (!is_formula_name(name)) {
      throw key_error(place, name,
                      "cannot be a name in a formula, which has letters, digits and _");
    }
    if (std::ranges::count(variables_, name) > 0) {
      throw key_error(place, name, "is the name of a variable");
    }
    if (constants_.contains(name)) throw key_error(place, name, "is the name of a constant");
  }

  void add_constant(const NamedNumber& constant) {
    require_free(constant.name, constant.place);
    constants_.insert(constant.name);
  }

 private:
  const std::vector<std::string>& variables_;
  std::set<std::string_view> constants_;
};

std::set<std::string_view> names_in_parts(const ModelSpec& model) {
  std::set<std::string_view> names;
  for (const PartSpec& part : model.parts) names.merge(names_in(part.formula.text));
  return names;
}

Index series_of(const PartSpec& part, const Points& points) {
  if (!part.series) {
    if (points.series.size() == 1) return 0;
    throw InputError::at(part.origin.place, "lacks the key \"data\", to name its series");
  }
  const auto found = std::ranges::find(points.series, *part.series);
  if (found == points.series.end()) {
    throw key_error(part.origin, "data", "names no series of the data");
  }
  return found - points.series.begin();
}

void require_count(const Origin& origin, const std::string& key, Index count, Index most) {
  if (count >= 1 && count <= most) return;
  throw key_error(origin, key, fmt::format("must have from 1 to {} entries", most));
}

void validate_priors(const ModelSpec& model, const Names& names) {
  for (const PriorSpec& prior : model.priors) {
    if (!(prior.width >= NARROWEST_PRIOR && prior.width <= WIDEST_PRIOR)) {
      throw key_error(prior.place, prior.parameter,
                      "must have a positive width, from 1e-150 to 1e150");
    }
    names.require_free(prior.parameter, prior.place);
  }
  for (const NamedNumber& start : model.start) {
    if (std::ranges::count(model.priors, start.name, &PriorSpec::parameter) == 0) {
      throw key_error(start.place, start.name, "is not one of the model's parameters");
    }
    if (!std::isfinite(start.value)) throw key_error(start.place, start.name, "must be finite");
  }
  if (std::ssize(model.priors) > limits::FIT_PARAMETERS) {
    throw key_error(model.origin, "priors",
                    fmt::format("has more than the limit of {}", limits::FIT_PARAMETERS));
  }
}

void validate_parts(const ModelSpec& model, const Points& points) {
  if (model.parts.empty()) throw key_error(model.origin, "part", "must give a series' formula");
  std::set<Index> described;
  bool shares_x_min = false;
  bool shares_x_max = false;
  for (const PartSpec& part : model.parts) {
    if (!described.insert(series_of(part, points)).second) {
      throw key_error(part.formula.place, "formula", "is the model's second for the same series");
    }
    shares_x_min |= part.x_min.empty();
    shares_x_max |= part.x_max.empty();
  }
  constexpr std::string_view UNUSED = "is of no use, since each part has its own";
  if (!model.x_min.empty() && !shares_x_min) throw key_error(model.origin, "x_min", UNUSED);
  if (!model.x_max.empty() && !shares_x_max) throw key_error(model.origin, "x_max", UNUSED);
}

void validate_variations(const ModelSpec& model, const Names& names) {
  if (model.variations.empty()) return;
  const std::set<std::string_view> in_formulas = names_in_parts(model);
  for (const auto& [variation, place] : model.variations) {
    const std::string& term = variation.term;
    names.require_free(term, place);
    if (variation.alternatives.empty()) throw key_error(place, term, "must have an alternative");
    // Its alternatives would all give the same fit, and multiply the model's weight.
    if (!in_formulas.contains(term)) throw key_error(place, term, "is not in the formula");
    if (std::ranges::count(model.priors, term, &PriorSpec::parameter) > 0) {
      throw key_error(place, term, "is the name of a parameter");
    }
  }
}

// The model's number of candidates. It throws at the list that takes them above the limit.
Index count_candidates(const ModelSpec& model) {
  Index count = 1;
  const auto multiply = [&](std::size_t choices, const std::string& place, std::string_view key) {
    count *= std::max<Index>(1, static_cast<Index>(choices));
    if (count > limits::CANDIDATES) throw too_many_candidates(place, key);
  };
  multiply(model.x_min.size(), model.origin.of("x_min"), "x_min");
  multiply(model.x_max.size(), model.origin.of("x_max"), "x_max");
  for (const PartSpec& part : model.parts) {
    multiply(part.x_min.size(), part.origin.of("x_min"), "x_min");
    multiply(part.x_max.size(), part.origin.of("x_max"), "x_max");
  }
  for (const VariationSpec& varied : model.variations) {
    multiply(varied.variation.alternatives.size(), model.origin.place, "model");
  }
  return count;
}

// A prior that only alternatives use counts in k only where one of them is chosen.
std::vector<GaussianPrior> priors_of(const ModelSpec& model) {
  std::set<std::string_view> optional;
  for (const VariationSpec& varied : model.variations) {
    for (const NamedFormula& alternative : varied.variation.alternatives) {
      optional.merge(names_in(alternative.formula.text));
    }
  }
  if (!optional.empty()) {
    for (const std::string_view name : names_in_parts(model)) optional.erase(name);
  }
  std::vector<GaussianPrior> priors;
  priors.reserve(model.priors.size());
  for (const PriorSpec& prior : model.priors) {
    priors.push_back(
        {prior.parameter, prior.mean, prior.width, optional.contains(prior.parameter)});
  }
  for (const NamedNumber& start : model.start) {
    std::ranges::find(priors, start.name, &GaussianPrior::parameter)->start = start.value;
  }
  return priors;
}

// The model's lists of bounds come first and then each part's, which is the order of its ranges.
void add_parts(const ModelSpec& spec, const Points& points, FitModel& model) {
  const auto add_list = [&](const std::vector<double>& list) {
    model.bounds.push_back(list);
    return model.bounds.size() - 1;
  };
  std::optional<std::size_t> shared_x_min, shared_x_max;
  if (!spec.x_min.empty()) shared_x_min = add_list(spec.x_min);
  if (!spec.x_max.empty()) shared_x_max = add_list(spec.x_max);

  const auto list_of = [&](const std::vector<double>& own, std::optional<std::size_t> shared,
                           double outermost) {
    if (!own.empty()) return add_list(own);
    return shared ? *shared : add_list({outermost});
  };
  for (const PartSpec& part : spec.parts) {
    const Index series = series_of(part, points);
    const auto [least, greatest] = points.extent(series);
    const std::size_t x_min = list_of(part.x_min, shared_x_min, least);
    const std::size_t x_max = list_of(part.x_max, shared_x_max, greatest);
    model.parts.push_back({series, part.formula, x_min, x_max});
  }
}

FitModel model_of(const ModelSpec& spec, const Points& points) {
  FitModel model;
  model.name = spec.name;
  model.place = spec.origin.place;
  model.probability = spec.probability;
  model.priors = priors_of(spec);
  add_parts(spec, points, model);
  for (const VariationSpec& varied : spec.variations) model.variations.push_back(varied.variation);
  for (const auto& [name, formula] : spec.observables) model.observables[name] = formula;
  return model;
}

}  // namespace

InputError key_error(const std::string& place, std::string_view key, std::string_view cause) {
  return InputError::at(place, "\"{}\" {}", key, cause);
}

InputError key_error(const Origin& origin, const std::string& key, std::string_view cause) {
  return key_error(origin.of(key), key, cause);
}

InputError too_many_candidates(const std::string& place, std::string_view key) {
  return key_error(
      place, key,
      fmt::format("takes the job above the limit of {} candidates", limits::CANDIDATES));
}

void require_observable(const AnalysisSpec& spec, const std::string& name,
                        const std::string& place) {
  if (std::ranges::count(spec.observables, name, &NamedFormula::name) == 0) {
    throw key_error(place, name, "is not one of the job's observables");
  }
}

void validate(const AnalysisSpec& spec, const Points& points) {
  if (!(spec.svd_cut >= 0)) throw key_error(spec.origin, "svd_cut", "must not be negative");
  if (spec.svd_cut >= 1) throw key_error(spec.origin, "svd_cut", "must be below 1");
  Names names(points);
  for (const NamedNumber& constant : spec.constants) names.add_constant(constant);
  require_count(spec.origin, "observables", std::ssize(spec.observables), limits::OBSERVABLES);
  require_count(spec.origin, "model", std::ssize(spec.models), limits::AVERAGING_MODELS);

  Index candidates = 0;
  for (const ModelSpec& model : spec.models) {
    validate_priors(model, names);
    if (!(model.probability > 0)) throw key_error(model.origin, "probability", "must be positive");
    validate_parts(model, points);
    validate_variations(model, names);
    for (const auto& [name, formula] : model.observables) {
      require_observable(spec, name, formula.place);
    }
    candidates += count_candidates(model);
    if (candidates > limits::CANDIDATES) throw too_many_candidates(model.origin.place, "model");
    if (candidates * std::ssize(spec.observables) > limits::ESTIMATES) {
      throw key_error(model.origin.place, "model",
                      fmt::format("takes candidates times observables above the limit of {}",
                                  limits::ESTIMATES));
    }
  }
}

Analysis analysis_of(const AnalysisSpec& spec, const Points& points) {
  validate(spec, points);
  Analysis analysis;
  analysis.models.reserve(spec.models.size());
  for (const ModelSpec& model : spec.models) analysis.models.push_back(model_of(model, points));
  analysis.observables = spec.observables;
  for (const NamedNumber& constant : spec.constants) {
    analysis.constants.emplace(constant.name, constant.value);
  }
  analysis.subset = spec.subset;
  analysis.svd_cut = spec.svd_cut;
  return analysis;
}

}  // namespace abic::average
