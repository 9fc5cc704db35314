#include <fmt/format.h>

#include <algorithm>

#include "abic/core/limits.h"
#include "abic/core/text.h"
#include "abic/io/base/job_words.h"
#include "abic/io/base/uncertain_number.h"
#include "abic/io/jobs/average_job.h"
#include "abic/io/jobs/origin_of.h"
#include "io/jobs/average_parts.h"

namespace abic::io {
namespace {

using average::PriorKind;

average::Quantity read_quantity(const JobValue& value) {
  if (value.is_text()) return read_formula(value);
  return value.number();
}

std::vector<average::NamedFormula> read_named_formulas(const JobValue& table) {
  std::vector<average::NamedFormula> formulas;
  for (const auto& [name, value] : table.entries()) formulas.push_back({name, read_formula(value)});
  return formulas;
}

std::vector<average::Definition> read_definitions(const JobValue& owner) {
  const std::optional<JobValue> table = owner.find("definitions");
  if (!table) return {};
  std::vector<average::Definition> definitions;
  for (const auto& [key, value] : table->entries()) {
    const std::optional<average::Signature> signature = average::Signature::of(key);
    if (!signature)
      throw value.error(R"text(must be a name, as "gap", "E[n]" or "C(E, t)" are)text");
    definitions.push_back({*signature, read_formula(value)});
  }
  return definitions;
}

void read_mean_and_width(const JobValue& value, average::PriorSpec& prior) {
  if (const JobValue::List pair = value.items(); pair.size() == 2) {
    prior.mean = read_quantity(pair[0]);
    prior.width = read_quantity(pair[1]);
    return;
  }
  const auto [mean, width] = read_uncertain_number(value);
  prior.mean = mean;
  prior.width = width;
}

average::PriorSpec read_prior(const std::string& name, const JobValue& value) {
  average::PriorSpec prior = {.parameter = name, .place = value.place()};
  if (value.is_text() && lower_case(trimmed(value.text())) == "flat") {
    prior.kind = PriorKind::flat;
  } else if (!value.is_table()) {
    read_mean_and_width(value, prior);
  } else {
    value.allow_keys({"log_normal", "fixed"});
    if (value.entries().size() != 1) throw value.error(R"(must have "log_normal" or "fixed")");
    const std::optional<JobValue> fixed = value.find("fixed");
    prior.kind = fixed ? PriorKind::fixed : PriorKind::log_normal;
    if (fixed) prior.mean = read_quantity(*fixed);
    if (!fixed) read_mean_and_width(value.at("log_normal"), prior);
  }
  return prior;
}

// Without a name, it is named by its own text.
average::Alternative read_alternative(const JobValue& value,
                                      const std::optional<std::string>& name) {
  average::Alternative alternative;
  if (value.is_table()) {
    value.allow_keys({"formula", "probability"});
    if (const auto weight = value.find("probability")) alternative.probability = weight->number();
  }
  alternative.formula = read_formula(value.is_table() ? value.at("formula") : value);
  alternative.name = name.value_or(alternative.formula.text);
  return alternative;
}

average::VariationSpec read_variation(const std::string& term, const JobValue& value) {
  std::vector<average::Alternative> alternatives;
  if (value.is_table()) {
    for (const auto& [name, entry] : value.entries()) {
      alternatives.push_back(read_alternative(entry, name));
    }
  } else {
    for (const JobValue& item : value.items()) alternatives.push_back(read_alternative(item, {}));
  }
  return {{term, std::move(alternatives)}, value.place()};
}

// A short line can stand for a million bounds, constants or parts, so this refuses a job that is
// sure to be above a limit before they fill the memory.
class ModelReader {
 public:
  average::ModelSpec read_model(const JobValue& table) {
    table.allow_keys({"name", "formula", "priors", "x_min", "x_max", "keep", "probability",
                      "constants", "definitions", "symmetric", "variations", "observables", "data",
                      "each", "part", "start"});
    average::ModelSpec model;
    model.name = table.at("name").name();
    for (const auto& [name, value] : table.at("priors").entries()) {
      model.priors.push_back(read_prior(name, value));
    }
    for (const JobValue& name : table.items("symmetric")) model.symmetric.push_back(name.name());
    if (const auto start = table.find("start")) model.start = read_named_numbers(*start);
    if (const auto value = table.find("probability")) model.probability = read_quantity(*value);
    if (const auto constants = table.find("constants")) {
      for (const auto& [name, value] : constants->entries()) {
        model.constants.push_back(read_constant(name, value));
      }
    }
    model.definitions = read_definitions(table);
    read_ranges(table, model);
    read_parts(table, model.parts);
    if (const auto variations = table.find("variations")) {
      for (const auto& [term, value] : variations->entries()) {
        model.variations.push_back(read_variation(term, value));
      }
    }
    if (const auto own = table.find("observables")) model.observables = read_named_formulas(*own);
    model.origin = origin_of(table, {"priors", "symmetric", "probability", "x_min", "x_max"});
    return model;
  }

  average::ConstantSpec read_constant(const std::string& name, const JobValue& value) {
    if (value.is_text()) {
      throw value.error(
          "must be a number or a list; a formula belongs in definitions, and a number with an "
          "error in the job's constants");
    }
    const Vector values = read_axis(value, limits::AVERAGING_MODELS);
    budget_.spend(sizeof(double) * values.size(), value.place());
    return {name, {values.begin(), values.end()}, value.place()};
  }

 private:
  // An empty list if the table lacks the key.
  std::vector<average::Quantity> read_bounds(const JobValue& table, const char* key) {
    const std::optional<JobValue> axis = table.find(key);
    if (!axis) return {};
    std::vector<average::Quantity> bounds;
    if (const JobValue::List items = axis->items();
        std::ranges::any_of(items, &JobValue::is_text)) {
      for (const JobValue& item : items) bounds.push_back(read_quantity(item));
    } else {
      const Vector values = read_axis(*axis, limits::CANDIDATES);
      bounds.assign(values.begin(), values.end());
    }
    // Each value but a list's first adds a candidate at least.
    fewest_candidates_ += std::ssize(bounds) - 1;
    if (fewest_candidates_ > limits::CANDIDATES) {
      throw average::too_many_candidates(axis->place(), key);
    }
    return bounds;
  }

  void read_ranges(const JobValue& table, auto& spec) {
    spec.x_min = read_bounds(table, "x_min");
    spec.x_max = read_bounds(table, "x_max");
    if (const auto keep = table.find("keep")) spec.keep = read_formula(*keep);
  }

  void read_parts(const JobValue& model, std::vector<average::PartSpec>& parts) {
    const std::optional<JobValue> list = model.find("part");
    if (!list) return add_parts(model, budget_, parts);
    if (model.find("formula") || model.find("data") || model.find("each")) {
      throw list->error("must give each series with its formula, and the model itself neither");
    }
    for (const JobValue& table : list->items()) {
      table.allow_keys({"data", "formula", "each", "x_min", "x_max", "keep"});
      const std::size_t first = parts.size();
      add_parts(table, budget_, parts);
      read_ranges(table, parts[first]);
    }
  }

  Index fewest_candidates_ = 1;
  average::ExpansionBudget budget_;
};

void read_constants(const JobValue& table, ModelReader& reader, average::AnalysisSpec& spec) {
  for (const auto& [name, value] : table.entries()) {
    if (value.is_list() || value.is_table()) {
      spec.lists.push_back(reader.read_constant(name, value));
    } else {
      spec.constants.push_back({name, value.number(), value.place()});
    }
  }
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
  if (const auto value = job.find("correlated")) spec.is_correlated = value->boolean();
  ModelReader reader;
  if (const auto table = job.find("constants")) read_constants(*table, reader, spec);
  spec.definitions = read_definitions(job);
  spec.observables = read_named_formulas(job.at("observables"));
  for (const JobValue& table : job.at("model").items()) {
    spec.models.push_back(reader.read_model(table));
  }
  spec.origin = origin_of(job, {"svd_cut", "observables", "model"});
  return spec;
}

}  // namespace abic::io
