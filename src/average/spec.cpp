#include "abic/average/spec.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "abic/core/limits.h"
#include "average/expansion.h"

namespace abic::average {
namespace {

// Sees that each name that formulas use means one thing.
class Names {
 public:
  static constexpr std::string_view CONSTANT = "a constant";
  static constexpr std::string_view PARAMETER = "a parameter";
  static constexpr std::string_view DEFINITION = "a definition";
  static constexpr std::string_view BINDING = "a key of \"each\"";

  // A model's names have the job's around them.
  explicit Names(const Names* outer = nullptr) : outer_(outer) {}

  std::string_view kind_of(std::string_view name) const {
    const auto found = kinds_.find(name);
    if (found != kinds_.end()) return found->second;
    return outer_ != nullptr ? outer_->kind_of(name) : "";
  }

  // A name may be taken again as the same kind of thing.
  void take(const std::string& name, std::string_view kind, const std::string& place) {
    if (!is_formula_name(name)) {
      throw key_error(place, name,
                      "cannot be a name in a formula, which has letters, digits and _");
    }
    if (const std::string_view taken = kind_of(name); !taken.empty() && taken != kind) {
      throw key_error(place, name, fmt::format("is the name of {}", taken));
    }
    kinds_.emplace(name, kind);
  }

  void take_variables(const Points& points) {
    for (const std::string& variable : points.variables) kinds_.emplace(variable, "a variable");
  }

 private:
  const Names* outer_;
  std::map<std::string, std::string_view, std::less<>> kinds_;
};

void require_count(const Origin& origin, const std::string& key, Index count, Index most) {
  if (count >= 1 && count <= most) return;
  throw key_error(origin, key, fmt::format("must have from 1 to {} entries", most));
}

void validate_constants(const std::vector<ConstantSpec>& constants, Names& names) {
  for (const auto& [name, values, place] : constants) {
    names.take(name, Names::CONSTANT, place);
    // The same fit would count twice.
    if (values.empty() || std::set(values.begin(), values.end()).size() < values.size()) {
      throw key_error(place, name, "must have one value, or several that differ");
    }
  }
}

void validate_definitions(const std::vector<Definition>& definitions, Names& names) {
  if (std::ssize(definitions) > limits::DEFINITIONS) {
    throw key_error(definitions.back().formula.place, "definitions",
                    fmt::format("has more than the limit of {}", limits::DEFINITIONS));
  }
  for (const auto& [signature, formula] : definitions) {
    names.take(signature.name, Names::DEFINITION, formula.place);
    if (is_function_name(signature.name)) {
      throw key_error(formula.place, signature.name, "is the name of a function");
    }
  }
}

// A prior on "E[0]" hides the definition of E, and with it the parameters that E is made of.
std::string hidden_definition(const ModelSpec& model, const AnalysisSpec& job) {
  for (const PriorSpec& prior : model.priors) {
    const std::string name = signature_of(prior).name;
    const auto is_hidden = [&](const Definition& one) { return one.signature.name == name; };
    if (std::ranges::none_of(job.definitions, is_hidden)) continue;
    return fmt::format("; the prior \"{}\" hides the definition of {}", prior.parameter, name);
  }
  return "";
}

void validate_priors(const ModelSpec& model, const AnalysisSpec& job, const NameSet& in_fit,
                     Names& names) {
  if (std::ssize(model.priors) > limits::FIT_PARAMETERS) {
    throw key_error(model.origin, "priors",
                    fmt::format("has more than the limit of {}", limits::FIT_PARAMETERS));
  }
  // The names of the parameters, with their numbers of indices.
  std::map<std::string, std::size_t> shapes;
  for (const PriorSpec& prior : model.priors) {
    const auto [name, indices] = signature_of(prior);
    names.take(name, Names::PARAMETER, prior.place);
    // A key that can match nothing would leave its parameter another prior, in silence.
    if (shapes.try_emplace(name, indices.size()).first->second != indices.size()) {
      throw key_error(prior.place, prior.parameter,
                      fmt::format("has another number of indices than the first key for {}", name));
    }
    if (!indices.empty() && !in_fit.contains(name)) {
      throw key_error(prior.place, prior.parameter,
                      "is not in the formula" + hidden_definition(model, job));
    }
    for (const std::string& index : indices) {
      if (names.kind_of(index) != Names::CONSTANT) continue;
      throw key_error(prior.place, prior.parameter,
                      fmt::format("has the constant \"{}\" as the name of an index", index));
    }
  }
  for (const NamedNumber& start : model.start) {
    const std::optional<Signature> used = Signature::of(start.name);
    if (!used || !shapes.contains(used->name) || shapes[used->name] != used->indices.size()) {
      throw key_error(start.place, start.name, "is not one of the model's parameters");
    }
    if (!std::isfinite(start.value)) throw key_error(start.place, start.name, "must be finite");
  }
  for (const std::string& name : model.symmetric) {
    if (shapes[name] > 0 && shapes[name] % 2 == 0) continue;
    throw key_error(model.origin, "symmetric",
                    fmt::format("has \"{}\", which is no parameter with pairs of indices", name));
  }
}

void validate_parts(const ModelSpec& model, const Points& points, Names& names) {
  if (model.parts.empty()) throw key_error(model.origin, "part", "must give a series' formula");
  std::set<Index> described;
  for (const PartSpec& part : model.parts) {
    if (!described.insert(series_of(part, points)).second) {
      throw key_error(part.formula.place, "formula",
                      "is the model's second for the same series; give each part its own \"data\"");
    }
    const std::string& place = part.origin.of("each");
    for (const auto& [name, value] : part.bindings.numbers) names.take(name, Names::BINDING, place);
    for (const auto& [name, label] : part.bindings.labels) names.take(name, Names::BINDING, place);
  }
  // As an index, such a label would have two meanings.
  for (const PartSpec& part : model.parts) {
    for (const auto& [name, label] : part.bindings.labels) {
      const std::string_view kind = names.kind_of(label);
      if (kind != Names::CONSTANT && kind != Names::BINDING) continue;
      throw key_error(part.origin, "each",
                      fmt::format("has the label \"{}\", which is the name of {}", label, kind));
    }
  }
}

void validate_variations(const ModelSpec& model, const NameSet& in_parts, Names& names) {
  for (const auto& [variation, place] : model.variations) {
    const std::string& term = variation.term;
    names.take(term, "a variation", place);
    if (variation.alternatives.empty()) throw key_error(place, term, "must have an alternative");
    // Its alternatives would all give the same fit, and multiply the model's weight.
    if (!in_parts.contains(term)) throw key_error(place, term, "is not in the formula");
    for (const Alternative& alternative : variation.alternatives) {
      if (alternative.probability > 0) continue;
      throw key_error(alternative.formula.place, "probability", "must be positive");
    }
  }
}

// The plain models and the candidates that a model stands for.
struct Counts {
  Index models = 1;
  Index candidates = 1;
};

// It throws at the list that takes the candidates above the limit.
Counts count_candidates(const ModelSpec& model, const ModelNames& names) {
  Index count = 1;
  const auto multiply = [&](std::size_t choices, const std::string& place, std::string_view key) {
    count *= std::max<Index>(1, static_cast<Index>(choices));
    if (count > limits::CANDIDATES) throw too_many_candidates(place, key);
  };
  for (const ConstantSpec* list : names.lists)
    multiply(list->values.size(), list->place, list->name);
  const Index models = count;
  multiply(model.x_min.size(), model.origin.of("x_min"), "x_min");
  multiply(model.x_max.size(), model.origin.of("x_max"), "x_max");
  for (const PartSpec& part : model.parts) {
    multiply(part.x_min.size(), part.origin.of("x_min"), "x_min");
    multiply(part.x_max.size(), part.origin.of("x_max"), "x_max");
  }
  for (const VariationSpec& varied : model.variations) {
    multiply(varied.variation.alternatives.size(), model.origin.place, "model");
  }
  return {models, count};
}

Counts validate_model(const ModelSpec& model, const AnalysisSpec& job, const Points& points,
                      const Names& of_job, ExpansionBudget& budget) {
  Names names(&of_job);
  validate_constants(model.constants, names);
  const ModelNames used(model, job, budget);
  validate_priors(model, job, used.in_fit, names);
  validate_definitions(model.definitions, names);
  if (!model.probability.formula && !(model.probability.number > 0)) {
    throw key_error(model.origin, "probability", "must be positive");
  }
  validate_parts(model, points, names);
  validate_variations(model, used.in_parts, names);
  for (const auto& [name, formula] : model.observables) {
    require_observable(job, name, formula.place);
  }
  return count_candidates(model, used);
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

Signature signature_of(const PriorSpec& prior) {
  const std::optional<Signature> signature = Signature::of(prior.parameter);
  if (signature && (signature->name == prior.parameter || prior.parameter.ends_with(']'))) {
    return *signature;
  }
  throw key_error(prior.place, prior.parameter,
                  prior.parameter.starts_with("log(")
                      ? "cannot be a name; write { log_normal = ... } as the parameter's prior"
                      : "cannot be a name in a formula, which has letters, digits and _, and may "
                        "have indices, as in \"a[n]\" or \"a[0]\"");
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
  if (spec.svd_cut > 0 && !spec.is_correlated) {
    throw key_error(spec.origin, "svd_cut", "has no meaning beside correlated = false");
  }
  Names names;
  names.take_variables(points);
  for (const NamedNumber& constant : spec.constants) {
    names.take(constant.name, Names::CONSTANT, constant.place);
  }
  validate_constants(spec.lists, names);
  // A model may use these names for anything else, and so hide them.
  Names of_definitions(&names);
  validate_definitions(spec.definitions, of_definitions);
  require_count(spec.origin, "observables", std::ssize(spec.observables), limits::OBSERVABLES);
  require_count(spec.origin, "model", std::ssize(spec.models), limits::AVERAGING_MODELS);

  ExpansionBudget budget;
  Counts total = {0, 0};
  for (const ModelSpec& model : spec.models) {
    const Counts own = validate_model(model, spec, points, names, budget);
    const std::string& place = model.origin.place;
    total = {total.models + own.models, total.candidates + own.candidates};
    if (total.candidates > limits::CANDIDATES) throw too_many_candidates(place, "model");
    if (total.models > limits::AVERAGING_MODELS) {
      throw key_error(place, "model",
                      fmt::format("takes the job above the limit of {} models, with one for each "
                                  "value of its constants",
                                  limits::AVERAGING_MODELS));
    }
    if (total.candidates * std::ssize(spec.observables) > limits::ESTIMATES) {
      throw key_error(place, "model",
                      fmt::format("takes candidates times observables above the limit of {}",
                                  limits::ESTIMATES));
    }
  }
}

Analysis analysis_of(const AnalysisSpec& spec, const Points& points) {
  validate(spec, points);
  Analysis analysis;
  for (const NamedNumber& constant : spec.constants) {
    analysis.constants.emplace(constant.name, constant.value);
  }
  analysis.models.reserve(spec.models.size());
  ExpansionBudget budget;
  for (const ModelSpec& model : spec.models) add_models(model, spec, points, budget, analysis);
  analysis.observables = spec.observables;
  analysis.subset = spec.subset;
  analysis.svd_cut = spec.svd_cut;
  analysis.is_correlated = spec.is_correlated;
  return analysis;
}

}  // namespace abic::average
