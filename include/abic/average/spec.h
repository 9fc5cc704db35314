// An analysis as a job states it. docs/averaging.md gives the meaning of each key.
#pragma once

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

struct PriorSpec {
  std::string parameter;
  double mean = 0;
  double width = 1;
  std::string place = {};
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
  std::vector<double> x_min = {};
  std::vector<double> x_max = {};
  Origin origin = {};
};

struct ModelSpec {
  std::string name;
  std::vector<PartSpec> parts;
  std::vector<PriorSpec> priors;
  // Where a list of bounds is empty, no point is cut on that side.
  std::vector<double> x_min = {};
  std::vector<double> x_max = {};
  double probability = 1;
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
  Subset subset = Subset::perfect;
  double svd_cut = 0;
  Origin origin = {};
};

// Throws InputError if the spec makes no sense for data at these points, or is above a limit. The
// syntax of formulas is checked when they are compiled.
void validate(const AnalysisSpec& spec, const Points& points);

// Validates the spec, and fills in what it leaves out: series, bounds, and which priors are
// optional.
Analysis analysis_of(const AnalysisSpec& spec, const Points& points);

// To throw for a key at `place`. `cause` reads on from the key, as in "must be positive".
InputError key_error(const std::string& place, std::string_view key, std::string_view cause);
InputError key_error(const Origin& origin, const std::string& key, std::string_view cause);
// To throw for a model or a list of bounds that gives more than limits::CANDIDATES.
InputError too_many_candidates(const std::string& place, std::string_view key);

// Throws InputError unless `name` is one of the spec's observables.
void require_observable(const AnalysisSpec& spec, const std::string& name,
                        const std::string& place);

}  // namespace abic::average
