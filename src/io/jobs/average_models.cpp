#include <fmt/format.h>

#include <algorithm>

#include "abic/core/limits.h"
#include "abic/io/jobs/average_job.h"

namespace abic::io {
namespace {

average::FormulaText read_formula(const JobValue& value) {
  return {value.name(), value.place()};
}

InputError too_many_candidates(const JobValue& value) {
  return value.error(
      fmt::format("takes the job above the limit of {} candidates", limits::CANDIDATES));
}

// Sees that each name that formulas use means one thing.
class Names {
 public:
  Names(const average::Points& points, const average::Constants& constants)
      : variables_(points.variables), constants_(constants) {}

  const std::string& checked(const std::string& name, const JobValue& value) const {
    if (!average::is_formula_name(name)) {
      throw value.error("cannot be a name in a formula, which has letters, digits and _");
    }
    if (std::ranges::count(variables_, name) > 0) throw value.error("is the name of a variable");
    if (constants_.contains(name)) throw value.error("is the name of a constant");
    return name;
  }

 private:
  const std::vector<std::string>& variables_;
  const average::Constants& constants_;
};

std::vector<average::GaussianPrior> read_priors(const JobValue& table, const Names& names) {
  std::vector<average::GaussianPrior> priors;
  for (const auto& [name, value] : table.entries()) {
    const std::vector<JobValue> pair = value.items();
    if (pair.size() != 2) throw value.error("must be [mean, width]");
    const double width = pair[1].number();
    if (!(width >= 1e-150 && width <= 1e150)) {
      throw value.error("must have a positive width, from 1e-150 to 1e150");
    }
    priors.push_back({names.checked(name, value), pair[0].number(), width});
  }
  if (std::ssize(priors) > limits::FIT_PARAMETERS) {
    throw table.error(fmt::format("has more than the limit of {}", limits::FIT_PARAMETERS));
  }
  return priors;
}

average::Variation read_variation(const std::string& term, const JobValue& value) {
  average::Variation variation = {term, {}};
  if (value.is_table()) {
    for (const auto& [name, text] : value.entries()) {
      variation.alternatives.push_back({name, read_formula(text)});
    }
  } else {
    for (const JobValue& text : value.items()) {
      variation.alternatives.push_back({text.text(), read_formula(text)});
    }
  }
  if (variation.alternatives.empty()) throw value.error("must have an alternative");
  return variation;
}

void read_variations(const JobValue& table, const Names& names, average::FitModel& model) {
  std::set<std::string_view> in_formulas, in_alternatives;
  for (const average::Part& part : model.parts)
    in_formulas.merge(average::names_in(part.formula.text));
  for (const auto& [term, value] : table.entries()) {
    model.variations.push_back(read_variation(names.checked(term, value), value));
    // Its alternatives would all give the same fit, and multiply the model's weight.
    if (!in_formulas.contains(term)) throw value.error("is not in the formula");
    if (std::ranges::count(model.priors, term, &average::GaussianPrior::parameter) > 0) {
      throw value.error("is the name of a parameter");
    }
  }
  for (const average::Variation& variation : model.variations) {
    for (const average::NamedFormula& alternative : variation.alternatives) {
      in_alternatives.merge(average::names_in(alternative.formula.text));
    }
  }
  for (average::GaussianPrior& prior : model.priors) {
    prior.is_optional =
        in_alternatives.contains(prior.parameter) && !in_formulas.contains(prior.parameter);
  }
}

// Adds the table's list of bounds to the model's, if it has one, and returns its position there.
std::optional<std::size_t> add_bounds(const JobValue& table, const char* key,
                                      average::FitModel& model) {
  const std::optional<JobValue> axis = table.find(key);
  if (!axis) return std::nullopt;
  const Vector values = read_axis(*axis, limits::CANDIDATES);
  model.bounds.emplace_back(values.begin(), values.end());
  if (model.ranges() > limits::CANDIDATES) throw too_many_candidates(*axis);
  return model.bounds.size() - 1;
}

Index read_series(const JobValue& part, const average::Points& points) {
  const std::optional<JobValue> name = part.find("data");
  if (!name && points.series.size() == 1) return 0;
  const auto found = std::ranges::find(points.series, part.at("data").text());
  if (found == points.series.end()) throw name->error("names no series of the data");
  return found - points.series.begin();
}

void read_parts(const JobValue& table, const average::Points& points, average::FitModel& model) {
  const std::optional<std::size_t> x_min = add_bounds(table, "x_min", model);
  const std::optional<std::size_t> x_max = add_bounds(table, "x_max", model);
  const std::optional<JobValue> parts = table.find("part");
  if (parts && (table.find("formula") || table.find("data") || parts->items().empty())) {
    throw parts->error("must give each series with its formula, and the model itself neither");
  }
  for (const JobValue& entry : parts.value_or(table).items()) {
    if (parts) entry.allow_keys({"data", "formula", "x_min", "x_max"});
    const Index series = read_series(entry, points);
    if (std::ranges::count(model.parts, series, &average::Part::series) > 0) {
      throw entry.at("formula").error("is the model's second for the same series");
    }
    const auto bound = [&](const char* key, std::optional<std::size_t> shared, double extreme) {
      if (parts && entry.find(key)) return *add_bounds(entry, key, model);
      if (!shared) model.bounds.push_back({extreme});
      return shared.value_or(model.bounds.size() - 1);
    };
    const auto [least, greatest] = points.extent(series);
    model.parts.push_back({series, read_formula(entry.at("formula")), bound("x_min", x_min, least),
                           bound("x_max", x_max, greatest)});
  }
  if (x_min && std::ranges::count(model.parts, *x_min, &average::Part::x_min) == 0) {
    throw table.at("x_min").error("is of no use, since each part has its own");
  }
  if (x_max && std::ranges::count(model.parts, *x_max, &average::Part::x_max) == 0) {
    throw table.at("x_max").error("is of no use, since each part has its own");
  }
}

average::FitModel read_model(const JobValue& table, const average::Points& points,
                             const average::Analysis& analysis) {
  table.allow_keys({"name", "formula", "priors", "x_min", "x_max", "probability", "variations",
                    "observables", "data", "part"});
  const Names names(points, analysis.constants);
  average::FitModel model;
  model.name = table.at("name").name();
  model.place = table.place();
  model.priors = read_priors(table.at("priors"), names);
  if (const auto value = table.find("probability")) model.probability = value->positive_number();
  read_parts(table, points, model);
  if (const auto variations = table.find("variations")) read_variations(*variations, names, model);
  if (const auto observables = table.find("observables")) {
    for (const auto& [name, value] : observables->entries()) {
      if (std::ranges::count(analysis.observables, name, &average::NamedFormula::name) == 0) {
        throw value.error("is not one of the job's observables");
      }
      model.observables[name] = read_formula(value);
    }
  }
  return model;
}

std::vector<average::NamedFormula> read_observables(const JobValue& table) {
  std::vector<average::NamedFormula> observables;
  for (const auto& [name, value] : table.entries()) {
    observables.push_back({name, read_formula(value)});
  }
  if (observables.empty() || std::ssize(observables) > limits::OBSERVABLES) {
    throw table.error(fmt::format("must have from 1 to {} entries", limits::OBSERVABLES));
  }
  return observables;
}

}  // namespace

average::Subset read_subset(const JobValue& job) {
  const std::optional<JobValue> value = job.find("subset");
  return value ? static_cast<average::Subset>(value->choice({"perfect", "subspace"}))
               : average::Subset::perfect;
}

std::set<std::string> series_named_in(const JobValue& job) {
  std::set<std::string> names;
  for (const JobValue& model : job.items("model")) {
    for (const JobValue& part : model.find("part").value_or(model).items()) {
      if (const std::optional<JobValue> name = part.find("data")) names.insert(name->name());
    }
  }
  return names;
}

average::Analysis read_analysis(const JobValue& job, const average::Points& points) {
  average::Analysis analysis;
  analysis.subset = read_subset(job);
  if (const auto value = job.find("svd_cut")) {
    analysis.svd_cut = value->non_negative_number();
    if (analysis.svd_cut >= 1) throw value->error("must be below 1");
  }
  if (const auto constants = job.find("constants")) {
    for (const auto& [name, value] : constants->entries()) {
      analysis.constants.emplace(Names(points, analysis.constants).checked(name, value),
                                 value.number());
    }
  }
  analysis.observables = read_observables(job.at("observables"));

  const std::vector<JobValue> models = job.at("model").items();
  if (models.empty() || std::ssize(models) > limits::AVERAGING_MODELS) {
    throw job.at("model").error(
        fmt::format("must have from 1 to {} entries", limits::AVERAGING_MODELS));
  }
  Index candidates = 0;
  for (const JobValue& table : models) {
    const average::FitModel& model =
        analysis.models.emplace_back(read_model(table, points, analysis));
    candidates += model.variants() * model.ranges();
    if (candidates > limits::CANDIDATES) throw too_many_candidates(table);
    if (candidates * std::ssize(analysis.observables) > limits::ESTIMATES) {
      throw table.error(fmt::format("takes candidates times observables above the limit of {}",
                                    limits::ESTIMATES));
    }
  }
  return analysis;
}

}  // namespace abic::io
