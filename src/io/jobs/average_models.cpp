#include "abic/core/limits.h"
#include "abic/io/base/job_words.h"
#include "abic/io/jobs/average_job.h"
#include "abic/io/jobs/origin_of.h"

namespace abic::io {
namespace {

// Reads the models' lists of bounds. A short line can stand for a million of them, so a job that
// is sure to be above the limit is refused before they fill the memory.
class BoundsReader {
 public:
  // An empty list if the table lacks the key.
  std::vector<double> read(const JobValue& table, const char* key) {
    const std::optional<JobValue> axis = table.find(key);
    if (!axis) return {};
    const Vector values = read_axis(*axis, limits::CANDIDATES);
    // Each value but a list's first adds a candidate at least.
    fewest_candidates_ += values.size() - 1;
    if (fewest_candidates_ > limits::CANDIDATES) {
      throw average::too_many_candidates(axis->place(), key);
    }
    return {values.begin(), values.end()};
  }

 private:
  Index fewest_candidates_ = 1;
};

std::vector<average::NamedFormula> read_named_formulas(const JobValue& table) {
  std::vector<average::NamedFormula> formulas;
  for (const auto& [name, value] : table.entries()) formulas.push_back({name, read_formula(value)});
  return formulas;
}

std::vector<average::PriorSpec> read_priors(const JobValue& table) {
  std::vector<average::PriorSpec> priors;
  for (const auto& [name, value] : table.entries()) {
    const std::vector<JobValue> pair = value.items();
    if (pair.size() != 2) throw value.error("must be [mean, width]");
    priors.push_back({name, pair[0].number(), pair[1].number(), value.place()});
  }
  return priors;
}

// The alternatives of a list are named by their own text.
std::vector<average::NamedFormula> read_alternatives(const JobValue& value) {
  if (value.is_table()) return read_named_formulas(value);
  std::vector<average::NamedFormula> alternatives;
  for (const JobValue& text : value.items()) {
    alternatives.push_back({text.text(), read_formula(text)});
  }
  return alternatives;
}

// From the keys `formula` and `data`, of a part or of a model that has no parts.
average::PartSpec read_part(const JobValue& table) {
  average::PartSpec part = {read_formula(table.at("formula"))};
  if (const auto series = table.find("data")) part.series = series->name();
  part.origin = origin_of(table, {"data"});
  return part;
}

std::vector<average::PartSpec> read_parts(const JobValue& model, BoundsReader& bounds) {
  const std::optional<JobValue> list = model.find("part");
  if (!list) return {read_part(model)};
  if (model.find("formula") || model.find("data")) {
    throw list->error("must give each series with its formula, and the model itself neither");
  }
  std::vector<average::PartSpec> parts;
  for (const JobValue& table : list->items()) {
    table.allow_keys({"data", "formula", "x_min", "x_max"});
    average::PartSpec& part = parts.emplace_back(read_part(table));
    part.x_min = bounds.read(table, "x_min");
    part.x_max = bounds.read(table, "x_max");
    part.origin = origin_of(table, {"data", "x_min", "x_max"});
  }
  return parts;
}

average::ModelSpec read_model(const JobValue& table, BoundsReader& bounds) {
  table.allow_keys({"name", "formula", "priors", "x_min", "x_max", "probability", "variations",
                    "observables", "data", "part", "start"});
  average::ModelSpec model;
  model.name = table.at("name").name();
  model.priors = read_priors(table.at("priors"));
  if (const auto start = table.find("start")) model.start = read_named_numbers(*start);
  if (const auto value = table.find("probability")) model.probability = value->number();
  model.x_min = bounds.read(table, "x_min");
  model.x_max = bounds.read(table, "x_max");
  model.parts = read_parts(table, bounds);
  if (const auto variations = table.find("variations")) {
    for (const auto& [term, value] : variations->entries()) {
      model.variations.push_back({{term, read_alternatives(value)}, value.place()});
    }
  }
  if (const auto own = table.find("observables")) model.observables = read_named_formulas(*own);
  model.origin = origin_of(table, {"priors", "probability", "x_min", "x_max"});
  return model;
}

}  // namespace

average::FormulaText read_formula(const JobValue& value) {
  return {value.name(), value.place()};
}

std::vector<average::NamedNumber> read_named_numbers(const JobValue& table) {
  std::vector<average::NamedNumber> numbers;
  for (const auto& [name, value] : table.entries()) {
    numbers.push_back({name, value.number(), value.place()});
  }
  return numbers;
}

average::Subset read_subset(const JobValue& job) {
  const std::optional<JobValue> value = job.find("subset");
  if (!value) return average::Subset::perfect;
  return static_cast<average::Subset>(value->choice(SUBSET_NAMES));
}

average::AnalysisSpec read_analysis(const JobValue& job) {
  average::AnalysisSpec spec;
  spec.subset = read_subset(job);
  if (const auto value = job.find("svd_cut")) spec.svd_cut = value->number();
  if (const auto table = job.find("constants")) spec.constants = read_named_numbers(*table);
  spec.observables = read_named_formulas(job.at("observables"));
  BoundsReader bounds;
  for (const JobValue& table : job.at("model").items()) {
    spec.models.push_back(read_model(table, bounds));
  }
  spec.origin = origin_of(job, {"svd_cut", "observables", "model"});
  return spec;
}

}  // namespace abic::io
