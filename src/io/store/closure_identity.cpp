#include <fmt/format.h>

#include <cctype>

#include "abic/average/closure.h"
#include "abic/io/base/job_words.h"
#include "abic/io/store/run_identity.h"

namespace abic::io {
namespace {

using average::FitModel;
using average::GaussianPrior;
using average::NamedFormula;
using average::Variation;

std::string without_blanks(const average::FormulaText& formula) {
  std::string text = formula.text;
  std::erase_if(text, [](unsigned char letter) { return std::isspace(letter); });
  return text;
}

Node formula_values(const std::vector<NamedFormula>& formulas) {
  return Columns(formulas)
      .add("name", &NamedFormula::name)
      .add("formula", [](const NamedFormula& named) { return without_blanks(named.formula); })
      .node();
}

Node prior_values(const FitModel& model) {
  return Columns(model.priors)
      .add("parameter", &GaussianPrior::parameter)
      .add("mean", &GaussianPrior::mean)
      .add("width", &GaussianPrior::width)
      .node();
}

Node variation_values(const FitModel& model) {
  const auto formulas = [](const Variation& variation) {
    std::vector<std::string> texts;
    for (const NamedFormula& named : variation.alternatives) {
      texts.push_back(without_blanks(named.formula));
    }
    return texts;
  };
  return Columns(model.variations).add("term", &Variation::term).add("formulas", formulas).node();
}

Node own_observable_values(const FitModel& model) {
  std::vector<NamedFormula> observables;
  for (const auto& [name, formula] : model.observables) observables.push_back({name, formula});
  return formula_values(observables);
}

// With each model's first part, which is its only one if the truth is made up. Names change no
// result.
Node model_values(const std::vector<FitModel>& models) {
  return Columns(models)
      .add("probability", &FitModel::probability)
      .add("formula", [](const FitModel& model) { return without_blanks(model.parts[0].formula); })
      .add("x_min", [](const FitModel& model) { return model.bounds[model.parts[0].x_min]; })
      .add("x_max", [](const FitModel& model) { return model.bounds[model.parts[0].x_max]; })
      .add("priors", prior_values)
      .add("variations", variation_values)
      .add("observables", own_observable_values)
      .node();
}

// The parts of all models. Those with the same number for a list of bounds move together.
Node part_values(const std::vector<FitModel>& models) {
  struct Row {
    std::size_t model = 0;
    const average::Part* part = nullptr;
  };
  std::vector<Row> rows;
  for (std::size_t i = 0; i < models.size(); ++i) {
    for (const average::Part& part : models[i].parts) rows.push_back({i, &part});
  }
  return Columns(rows)
      .add("model", &Row::model)
      .add("series", [](const Row& row) { return row.part->series; })
      .add("formula", [](const Row& row) { return without_blanks(row.part->formula); })
      .add("lists",
           [](const Row& row) {
             return std::vector{row.part->x_min, row.part->x_max};
           })
      .add("x_min", [&](const Row& row) { return models[row.model].bounds[row.part->x_min]; })
      .add("x_max", [&](const Row& row) { return models[row.model].bounds[row.part->x_max]; })
      .node();
}

void add_made_up_truth(const average::Truth& truth, RunIdentity& identity) {
  identity.values.add("truth", Document()
                                   .add("formula", without_blanks(truth.formula))
                                   .add("x", truth.points.coordinates.row(0))
                                   .add("noise", truth.noise)
                                   .add("correlation", truth.correlation)
                                   .add("floor", truth.floor)
                                   .add("observables", truth.observables));
  const double decay = truth.ensembles.front().autocorrelation.decay;
  if (decay != 0) identity.values.add("truth_autocorrelation", decay);
}

// A fitted truth is known by its data, since the fit may round differently on another CPU.
void add_fitted_truth(const average::Closure& closure, RunIdentity& identity) {
  const average::Truth& truth = closure.truth;
  const average::FittedTruth& fitted = *truth.fitted;
  const average::TrueEnsemble& first = truth.ensembles.front();
  identity.values.add("truth", fitted.candidate)
      .add("data",
           Document()
               .add("variables", truth.points.variables)
               .add("has_samples", first.has_samples)
               .add("replicas", first.has_samples ? first.chain.replicas : std::vector<Index>{1}))
      .add("parts", part_values(closure.analysis.models));
  std::vector<double> times, chains;
  for (const average::TrueEnsemble& own : truth.ensembles) {
    times.insert(times.end(), {own.autocorrelation.decay, own.autocorrelation.share});
    chains.push_back(static_cast<double>(own.points.first));
    chains.push_back(own.has_samples ? static_cast<double>(own.chain.bin) : 0);
    chains.insert(chains.end(), own.chain.replicas.begin(), own.chain.replicas.end());
  }
  if (truth.ensembles.size() > 1) identity.values.add("ensembles", chains);
  identity.covariances = {{DATA_PREFIX + "covariance", fitted.covariance}};
  identity.vectors = {
      {DATA_PREFIX + "points", truth.points.coordinates.reshaped()},
      {DATA_PREFIX + "mean", fitted.data_mean},
      {DATA_PREFIX + "autocorrelation", Vector::Map(times.data(), std::ssize(times))}};
}

// The starts that the job gives, as model, parameter and value.
void add_starts(const std::vector<FitModel>& models, RunIdentity& identity) {
  Document starts;
  for (std::size_t i = 0; i < models.size(); ++i) {
    for (const GaussianPrior& prior : models[i].priors) {
      if (prior.start) starts.add(fmt::format("{}.{}", i, prior.parameter), *prior.start);
    }
  }
  if (!starts.node().members.empty()) identity.values.add("starts", std::move(starts));
}

// What a model has beyond one Gaussian prior a name and free bounds. A plain model gives nothing.
Document model_details(const FitModel& model) {
  Document values;
  const auto add_bindings = [&](std::string_view owner, const auto& bindings) {
    for (const auto& [name, value] : bindings) values.add(fmt::format("{}.{}", owner, name), value);
  };
  add_bindings("constants", model.vocabulary.constants);
  for (const auto& [name, definitions] : model.vocabulary.definitions) {
    std::vector<NamedFormula> named;
    for (const auto& [signature, formula] : definitions)
      named.push_back({signature.text(), formula});
    values.add("definitions." + name, formula_values(named));
  }
  if (!model.vocabulary.symmetric.empty()) values.add("symmetric", model.vocabulary.symmetric);
  for (const GaussianPrior& prior : model.priors) {
    if (prior.kind == average::PriorKind::normal) continue;
    const bool is_flat = prior.kind == average::PriorKind::flat;
    values.add("priors." + prior.parameter, std::string(is_flat ? "flat" : "log_normal"));
  }
  for (const auto& [term, alternatives] : model.variations) {
    for (std::size_t i = 0; i < alternatives.size(); ++i) {
      const double probability = alternatives[i].probability;
      if (probability != 1) values.add(fmt::format("variations.{}.{}", term, i), probability);
    }
  }
  for (const auto& [list, leader] : model.follows)
    values.add(fmt::format("follows.{}", list), leader);
  for (std::size_t i = 0; i < model.parts.size(); ++i) {
    const average::Part& part = model.parts[i];
    add_bindings(fmt::format("each.{}", i), part.bindings.numbers);
    add_bindings(fmt::format("each.{}", i), part.bindings.labels);
    if (!part.dropped.empty()) values.add(fmt::format("dropped.{}", i), part.dropped);
  }
  return values;
}

void add_model_details(const std::vector<FitModel>& models, RunIdentity& identity) {
  Document all;
  for (std::size_t i = 0; i < models.size(); ++i) {
    Document own = model_details(models[i]);
    if (!own.node().members.empty()) all.add(std::to_string(i), std::move(own));
  }
  if (!all.node().members.empty()) identity.values.add("model_details", std::move(all));
}

// Inputs and correlated priors, which may have been computed from results.
void add_inputs(const average::Analysis& analysis, RunIdentity& identity) {
  const average::Inputs& inputs = analysis.inputs;
  std::vector<double> numbers;
  const auto append = [&](const Matrix& matrix) {
    numbers.insert(numbers.end(), matrix.data(), matrix.data() + matrix.size());
  };
  append(inputs.factor);
  append(inputs.loadings);
  std::vector<std::string> names;
  for (const FitModel& model : analysis.models) {
    for (const average::PriorBlock& block : model.prior_blocks) {
      append(block.correlation);
      names.insert(names.end(), block.parameters.begin(), block.parameters.end());
    }
  }
  if (numbers.empty()) return;
  identity.values.add("correlated_priors", names);
  identity.vectors["inputs"] = Vector::Map(numbers.data(), std::ssize(numbers));
}

}  // namespace

RunIdentity identity_of(const average::Closure& closure) {
  const average::Analysis& analysis = closure.analysis;
  Document constants;
  for (const auto& [name, value] : analysis.constants) constants.add(name, value);
  RunIdentity identity;
  identity.values.add("sizes", closure.sizes)
      .add("subset", word_for(analysis.subset, SUBSET_NAMES))
      .add("svd_cut", analysis.svd_cut)
      .add("constants", constants)
      .add("observables", formula_values(analysis.observables))
      .add("models", model_values(analysis.models))
      .add("seed", closure.seed);
  if (closure.truth.fitted) {
    add_fitted_truth(closure, identity);
  } else {
    add_made_up_truth(closure.truth, identity);
  }
  add_starts(analysis.models, identity);
  add_inputs(analysis, identity);
  add_model_details(analysis.models, identity);
  const average::Chain& chain = closure.truth.ensembles.front().chain;
  if (chain.bin > 1) identity.values.add("bin", chain.bin);
  if (chain.allowance == average::Allowance::none) identity.values.add("autocorrelation", false);
  if (chain.allowance == average::Allowance::each_point) {
    identity.values.add("autocorrelation", std::string("each point"));
  }
  if (!analysis.is_correlated) identity.values.add("correlated", false);
  return identity;
}

}  // namespace abic::io
