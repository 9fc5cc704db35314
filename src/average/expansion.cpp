#include "average/expansion.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "abic/core/interruption.h"

namespace abic::average {
namespace {

// What an entry of a table takes, beside its text.
constexpr std::size_t ENTRY_BYTES = 64;

std::size_t bytes_of(const Definition& definition) {
  return ENTRY_BYTES * (1 + definition.signature.indices.size()) + definition.formula.text.size();
}

std::size_t bytes_of(const Vocabulary& vocabulary) {
  std::size_t bytes = 0;
  for (const auto& [name, value] : vocabulary.constants) bytes += ENTRY_BYTES + name.size();
  for (const std::string& label : vocabulary.labels) bytes += ENTRY_BYTES + label.size();
  for (const auto& [name, definitions] : vocabulary.definitions) {
    for (const Definition& definition : definitions) bytes += bytes_of(definition);
  }
  return bytes;
}

// The names that hide the job's constants and definitions from a model.
NameSet declared_by(const ModelSpec& model) {
  NameSet names;
  for (const PriorSpec& prior : model.priors) names.insert(signature_of(prior).name);
  for (const ConstantSpec& constant : model.constants) names.insert(constant.name);
  for (const Definition& definition : model.definitions) names.insert(definition.signature.name);
  for (const VariationSpec& varied : model.variations) names.insert(varied.variation.term);
  return names;
}

Vocabulary vocabulary_of(const ModelSpec& model, const AnalysisSpec& job, const NameSet& declared,
                         ExpansionBudget& budget) {
  Vocabulary vocabulary = {.symmetric = model.symmetric};
  for (const Definition& definition : model.definitions) {
    vocabulary.definitions[definition.signature.name].push_back(definition);
  }
  for (const Definition& definition : job.definitions) {
    budget.spend(bytes_of(definition), model.origin.place);
    if (declared.contains(definition.signature.name)) continue;
    vocabulary.definitions[definition.signature.name].push_back(definition);
  }
  NameSet labels;
  for (const PartSpec& part : model.parts) {
    for (const auto& [name, label] : part.bindings.labels) labels.insert(label);
  }
  vocabulary.labels.assign(labels.begin(), labels.end());
  return vocabulary;
}

// The formulas that are not fitted: those of bounds, cuts, priors, probability and observables.
std::vector<const FormulaText*> other_formulas(const ModelSpec& model, const AnalysisSpec& job) {
  std::vector<const FormulaText*> formulas;
  const auto add = [&](const Quantity& quantity) {
    if (quantity.formula) formulas.push_back(quantity.formula.get());
  };
  const auto add_ranges = [&](const auto& spec) {
    std::ranges::for_each(spec.x_min, add);
    std::ranges::for_each(spec.x_max, add);
    if (spec.keep) formulas.push_back(&*spec.keep);
  };
  add_ranges(model);
  std::ranges::for_each(model.parts, add_ranges);
  add(model.probability);
  for (const PriorSpec& prior : model.priors) {
    add(prior.mean);
    add(prior.width);
  }
  for (const NamedFormula& own : model.observables) formulas.push_back(&own.formula);
  for (const NamedFormula& common : job.observables) {
    if (std::ranges::count(model.observables, common.name, &NamedFormula::name) > 0) continue;
    formulas.push_back(&common.formula);
  }
  return formulas;
}

void require_probabilities(const ModelSpec& spec, const FitModel& model) {
  double least = model.probability, greatest = model.probability;
  if (!(least > 0)) throw key_error(spec.origin, "probability", "must be positive");
  for (const Variation& variation : model.variations) {
    const auto& all = variation.alternatives;
    least *= std::ranges::min_element(all, {}, &Alternative::probability)->probability;
    greatest *= std::ranges::max_element(all, {}, &Alternative::probability)->probability;
  }
  if (least > 0 && std::isfinite(greatest)) return;
  throw key_error(spec.origin, "probability", "times those of the alternatives is out of range");
}

// A list's value is the model's constant, and also the one alternative of a variation, which names
// it in labels and results.
void choose_constants(const std::vector<const ConstantSpec*>& lists, Index choice,
                      FitModel& model) {
  model.variations.resize(lists.size());
  Index stride = 1;
  for (std::size_t i = lists.size(); i-- > 0;) {
    const auto& [name, values, place] = *lists[i];
    const double value = values[choice % std::ssize(values)];
    choice /= std::ssize(values);
    model.strides.push_back(stride);
    stride *= std::ssize(values);
    model.vocabulary.constants[name] = value;
    const std::string text = fmt::to_string(value);
    model.variations[i].term = name;
    model.variations[i].alternatives.push_back({{text, {text, place}}});
  }
}

}  // namespace

void add_names(const FormulaText& formula, const Vocabulary& vocabulary, NameSet& names) {
  std::vector<const Definition*> waiting;
  const auto add = [&](const std::string& text, const std::vector<std::string>& arguments) {
    for (const std::string_view name : names_in(text, Calls::included)) {
      if (std::ranges::count(arguments, name) > 0 || !names.emplace(name).second) continue;
      const auto found = vocabulary.definitions.find(name);
      if (found == vocabulary.definitions.end()) continue;
      for (const Definition& definition : found->second) waiting.push_back(&definition);
    }
  };
  add(formula.text, {});
  while (!waiting.empty()) {
    const Definition& next = *waiting.back();
    waiting.pop_back();
    add(next.formula.text, next.signature.indices);
  }
}

ModelNames::ModelNames(const ModelSpec& model, const AnalysisSpec& job, ExpansionBudget& budget) {
  const NameSet declared = declared_by(model);
  vocabulary = vocabulary_of(model, job, declared, budget);
  for (const PartSpec& part : model.parts) add_names(part.formula, vocabulary, in_parts);
  in_fit = in_parts;
  for (const VariationSpec& varied : model.variations) {
    for (const Alternative& alternative : varied.variation.alternatives) {
      add_names(alternative.formula, vocabulary, in_fit);
    }
  }
  if (vocabulary.definitions.empty() && job.lists.empty() && model.constants.empty()) return;

  NameSet used = in_fit;
  for (const FormulaText* formula : other_formulas(model, job)) {
    budget.spend(formula->text.size(), formula->place);
    add_names(*formula, vocabulary, used);
  }
  std::erase_if(vocabulary.definitions,
                [&](const auto& entry) { return !used.contains(entry.first); });
  const auto add = [&](const ConstantSpec& constant) {
    if (constant.values.size() > 1) return lists.push_back(&constant);
    vocabulary.constants[constant.name] = constant.values.front();
  };
  for (const ConstantSpec& constant : job.lists) {
    budget.spend(constant.name.size(), model.origin.place);
    if (used.contains(constant.name) && !declared.contains(constant.name)) add(constant);
  }
  for (const ConstantSpec& constant : model.constants) {
    // Its values would all give the same fit, and multiply the model's weight.
    if (constant.values.size() > 1 && !used.contains(constant.name)) {
      throw key_error(constant.place, constant.name, "is a list, but the model does not use it");
    }
    add(constant);
  }
}

double value_of(const Quantity& quantity, const Scope& scope, const Bindings* bindings) {
  if (!quantity.formula) return quantity.number;
  Expressions expressions;
  const double value =
      expressions[parse_formula(*quantity.formula, scope, expressions, bindings)].constant;
  if (std::isfinite(value)) return value;
  throw InputError::at(quantity.formula->place, "the formula is not finite");
}

void add_models(const ModelSpec& spec, const AnalysisSpec& job, const Points& points,
                ExpansionBudget& budget, Analysis& analysis) {
  const ModelNames names(spec, job, budget);
  Index choices = 1;
  for (const ConstantSpec* list : names.lists) choices *= std::ssize(list->values);
  // The fitted formulas are paid for as they are read.
  std::size_t bytes = spec.name.size() + bytes_of(names.vocabulary);
  for (const NamedFormula& own : spec.observables) bytes += ENTRY_BYTES + own.formula.text.size();
  for (const VariationSpec& varied : spec.variations) {
    for (const Alternative& alternative : varied.variation.alternatives) {
      bytes += ENTRY_BYTES + alternative.name.size() + alternative.formula.text.size();
    }
  }
  budget.spend((choices - 1) * bytes, spec.origin.place);

  for (Index choice = 0; choice < choices; ++choice) {
    throw_if_stopped();
    FitModel model;
    model.name = spec.name;
    model.place = spec.origin.place;
    model.vocabulary = names.vocabulary;
    choose_constants(names.lists, choice, model);
    for (const VariationSpec& varied : spec.variations) {
      model.variations.push_back(varied.variation);
    }
    for (const auto& [name, formula] : spec.observables) model.observables[name] = formula;
    const Scope scope = {
        .constants = &analysis.constants, .vocabulary = &model.vocabulary, .budget = &budget};
    model.probability = value_of(spec.probability, scope);
    require_probabilities(spec, model);
    add_parts(spec, points, scope, model);
    add_priors(spec, names.in_fit, points, scope, model);
    // The first copy is no larger than the job, unless it has indexed parameters.
    if (choice > 0 || model.priors.size() > spec.priors.size()) {
      budget.spend(ENTRY_BYTES * (model.priors.size() + model.parts.size()), model.place);
    }
    analysis.models.push_back(std::move(model));
  }
}

}  // namespace abic::average
