// An analysis as a job states it. docs/averaging-models.md gives the meaning of each key.
#pragma once

#include <memory>
#include <optional>

#include "abic/average/analysis.h"
#include "abic/average/observations.h"
#include "abic/core/error.h"
#include "abic/core/origin.h"

namespace abic::average {

struct NamedNumber {
  std::string name;
  double value = 0;
  std::string place = {};
};

// A number, or a formula in constants.
struct Quantity {
  Quantity(double value) : number(value) {}
  Quantity(FormulaText text) : formula(std::make_shared<const FormulaText>(std::move(text))) {}

  double number = 0;
  std::shared_ptr<const FormulaText> formula;
};

// With several values, a model that uses it stands for one model with each.
struct ConstantSpec {
  std::string name;
  std::vector<double> values;
  std::string place = {};
};

struct PriorSpec {
  // A name, or a pattern of indexed ones such as "a[n]".
  std::string parameter;
  // Those of the parameter itself, even if it is log-normal. A fixed one has `mean` as its value.
  Quantity mean = 0;
  Quantity width = 1;
  std::string place = {};
  PriorKind kind = PriorKind::normal;
};

struct VariationSpec {
  Variation variation;
  std::string place = {};
};

// What a model says of one series.
struct PartSpec {
  FormulaText formula;
  // The series' name, which may be left out if the data have just one.
  std::optional<std::string> series = {};
  // Where a list of bounds is empty, the part takes the model's.
  std::vector<Quantity> x_min = {};
  std::vector<Quantity> x_max = {};
  // A condition on the variables. The points that fail it, or the model's, are cut.
  std::optional<FormulaText> keep = {};
  Bindings bindings = {};
  // Whether it is the part before with other bindings. It then takes that one's bounds and
  // condition, and moves together with it.
  bool is_repeat = false;
  Origin origin = {};
};

struct ModelSpec {
  std::string name;
  std::vector<PartSpec> parts;
  std::vector<PriorSpec> priors;
  // Where a list of bounds is empty, no point is cut on that side.
  std::vector<Quantity> x_min = {};
  std::vector<Quantity> x_max = {};
  std::optional<FormulaText> keep = {};
  Quantity probability = 1;
  std::vector<ConstantSpec> constants = {};
  std::vector<Definition> definitions = {};
  // The names of the parameters whose indices may be exchanged.
  std::vector<std::string> symmetric = {};
  std::vector<VariationSpec> variations = {};
  // Where the first descent begins, for some of the parameters.
  std::vector<NamedNumber> start = {};
  // The model's own formulas for some of the analysis's observables.
  std::vector<NamedFormula> observables = {};
  Origin origin = {};
};

struct AnalysisSpec {
  std::vector<ModelSpec> models;
  std::vector<NamedFormula> observables;
  std::vector<NamedNumber> constants = {};
  // The constants that are written as lists.
  std::vector<ConstantSpec> lists = {};
  std::vector<Definition> definitions = {};
  Subset subset = Subset::perfect;
  double svd_cut = 0;
  bool is_correlated = true;
  Origin origin = {};
};

// Throws InputError if the spec makes no sense for data at these points, or is above a limit. What
// depends on the meaning of a formula is checked later.
void validate(const AnalysisSpec& spec, const Points& points);

// Validates the spec, and makes plain models of it: one for each value of a model's lists of
// constants, with a prior for each parameter and numbers for the bounds.
Analysis analysis_of(const AnalysisSpec& spec, const Points& points);

// Throws InputError if the prior's key is no name and no pattern.
Signature signature_of(const PriorSpec& prior);

// To throw for a key at `place`. `cause` reads on from the key, as in "must be positive".
InputError key_error(const std::string& place, std::string_view key, std::string_view cause);
InputError key_error(const Origin& origin, const std::string& key, std::string_view cause);
// To throw for a model or a list of bounds that gives more than limits::CANDIDATES.
InputError too_many_candidates(const std::string& place, std::string_view key);

// Throws InputError unless `name` is one of the spec's observables.
void require_observable(const AnalysisSpec& spec, const std::string& name,
                        const std::string& place);

}  // namespace abic::average
