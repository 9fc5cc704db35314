// From a model as the job states it to plain models, one for each value of its lists of constants,
// whose priors, bounds and cuts are all numbers.
#pragma once

#include "abic/average/spec.h"

namespace abic::average {

using NameSet = std::set<std::string, std::less<>>;

// What a model's texts name, of all that the model and the job declare.
struct ModelNames {
  ModelNames(const ModelSpec& model, const AnalysisSpec& job, ExpansionBudget& budget);

  // It lacks the constants that are lists.
  Vocabulary vocabulary;
  std::vector<const ConstantSpec*> lists;
  // The names in the parts' formulas, and those with the alternatives' too.
  NameSet in_parts;
  NameSet in_fit;
};

// Adds the names in a formula, and in the definitions that it leads to.
void add_names(const FormulaText& formula, const Vocabulary& vocabulary, NameSet& names);

// Appends to the analysis's models. The spec must be valid.
void add_models(const ModelSpec& spec, const AnalysisSpec& job, const Points& points,
                ExpansionBudget& budget, Analysis& analysis);

// The rest are its steps. Their `scope` has the constants, the vocabulary and the budget.

// Throws InputError unless it is a finite number.
double value_of(const Quantity& quantity, const Scope& scope, const Bindings* bindings = nullptr);

// The position of a part's series.
Index series_of(const PartSpec& part, const Points& points);

// model_ranges.cpp: gives the model its parts, with their bounds and cuts.
void add_parts(const ModelSpec& spec, const Points& points, const Scope& scope, FitModel& model);

// model_priors.cpp: gives a model, which has its parts and variations, a prior for each parameter
// that they use. `in_fit` is that of ModelNames.
void add_priors(const ModelSpec& spec, const NameSet& in_fit, const Points& points, Scope scope,
                FitModel& model);

}  // namespace abic::average
