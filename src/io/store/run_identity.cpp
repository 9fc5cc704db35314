#include "abic/io/store/run_identity.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <set>

#include "abic/average/closure.h"
#include "abic/io/base/document_forms.h"
#include "abic/io/base/job_words.h"
#include "abic/study/setup.h"

namespace abic::io {
namespace {

using average::FitModel;
using average::GaussianPrior;
using average::NamedFormula;
using average::Variation;
using covariance::ModelSpec;

const std::string MATRICES = "matrices/";
const std::string PARTS = "prior_parts/";
const std::string DATA = "data/";
// The relative difference that counts as rounding.
constexpr double ROUNDING = 1e-11;

Node model_values(const std::vector<ModelSpec>& models) {
  return Columns(models)
      .add("name", &ModelSpec::name)
      .add("kind", [](const ModelSpec& spec) { return word_for(spec.kind, MODEL_KIND_NAMES); })
      .add("matrices", &ModelSpec::matrices)
      .add("factor", &ModelSpec::factor)
      .add("nugget", [](const ModelSpec& spec) { return spec.nugget.value_or(NAN); })
      .add("rank", &ModelSpec::modes)
      .add("by_group", &ModelSpec::by_group)
      .node();
}

// What models add to Vm or doubt in M and Ve. Only a job that has any has these values.
void add_model_extensions(const study::StudySetup& setup, RunIdentity& identity) {
  const std::vector<ModelSpec>& models = setup.design.models;
  std::vector<ModelSpec> extended;
  for (std::size_t i = 0; i < models.size(); ++i) {
    const ModelSpec& spec = models[i];
    if (spec.plus || spec.group_correlation || !spec.prior_factors.empty())
      extended.push_back(spec);
    if (spec.prior_factors.empty()) continue;
    for (const auto& [a, b, joint] : setup.projection.prior_parts.at(spec.name).pieces) {
      if (a == b) identity.covariances.try_emplace(fmt::format("{}{}/{}", PARTS, i, a), joint);
    }
  }
  if (extended.empty()) return;
  identity.values.add(
      "model_extensions",
      Columns(extended)
          .add("name", &ModelSpec::name)
          .add("plus", [](const ModelSpec& spec) { return spec.plus.value_or(""); })
          .add("factors", [](const ModelSpec& spec) { return std::ssize(spec.prior_factors); })
          .add("group_correlation", &ModelSpec::group_correlation));
}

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
  identity.covariances = {{DATA + "covariance", fitted.covariance}};
  identity.vectors = {{DATA + "points", truth.points.coordinates.reshaped()},
                      {DATA + "mean", fitted.data_mean},
                      {DATA + "autocorrelation", Vector::Map(times.data(), std::ssize(times))}};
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
Document model_extensions(const FitModel& model) {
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

void add_model_extensions(const std::vector<FitModel>& models, RunIdentity& identity) {
  Document all;
  for (std::size_t i = 0; i < models.size(); ++i) {
    Document own = model_extensions(models[i]);
    if (!own.node().members.empty()) all.add(std::to_string(i), std::move(own));
  }
  if (!all.node().members.empty()) identity.values.add("model_extensions", std::move(all));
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

bool has_vector(const Hdf5Group& stored, const std::string& link, const Vector& vector) {
  if (!stored.has(link) || stored.dataset(link).shape() != Shape{vector.size()}) return false;
  const Vector difference = stored.dataset(link).read_vector() - vector;
  return (difference.array().abs() <= ROUNDING * vector.array().abs()).all();
}

}  // namespace

RunIdentity identity_of(const study::StudySetup& setup) {
  const study::StudyDesign& design = setup.design;
  const covariance::Responses& responses = setup.projection.responses;
  RunIdentity identity;
  identity.covariances = {{"projection", setup.projection.joint},
                          {"experiment_covariance", responses.experiment_covariance.dense()},
                          {"method_covariance", covariance::named_matrix(responses, "Vm").dense()}};
  std::vector<std::string> matrices = {design.truth_name()};
  for (const ModelSpec& spec : design.models) {
    matrices.insert(matrices.end(), spec.matrices.begin(), spec.matrices.end());
    if (spec.plus) matrices.push_back(*spec.plus);
  }
  for (const std::string& name : matrices) {
    if (!responses.matrices.contains(name)) continue;
    identity.covariances.try_emplace(MATRICES + name, responses.matrices.at(name).dense());
  }

  using covariance::EnsembleSpec;
  const auto members = [&](const EnsembleSpec& ensemble) {
    return covariance::positions_of(ensemble, design.models);
  };
  identity.values.add("models", model_values(design.models))
      .add("ensembles",
           Columns(design.ensembles).add("name", &EnsembleSpec::name).add("members", members))
      .add("truth", design.truth_name())
      .add("seed", design.seed)
      .add("sampling", word_for(design.sampling, SAMPLING_NAMES))
      .add("optimizer", word_for(design.optimizer, OPTIMIZER_NAMES));
  add_model_extensions(setup, identity);
  const bool has_robust =
      std::ranges::count(design.models, covariance::ModelKind::robust, &ModelSpec::kind) > 0;
  if (has_robust || std::ranges::any_of(design.models, &ModelSpec::by_group) ||
      std::ranges::any_of(design.models, &ModelSpec::group_correlation)) {
    identity.values.add("groups", responses.experiment_groups);
  }
  if (has_robust) identity.values.add("kinds", responses.experiment_kinds);
  if (!setup.excluded.empty()) {
    const std::set<std::string> excluded(setup.excluded.begin(), setup.excluded.end());
    identity.values.add("exclude", std::vector<std::string>(excluded.begin(), excluded.end()));
  }
  if (design.filter) {
    identity.values.add("filter", word_for(design.filter->score, FILTER_NAMES))
        .add("target_chi2", design.filter->limit);
  }
  // A fitted truth is known by its data, since the fit may round differently on another CPU.
  const auto is_truth = [&](const ModelSpec& spec) { return spec.name == design.truth; };
  if (std::ranges::any_of(design.models, is_truth) && responses.residual) {
    identity.values.add("residual", *responses.residual);
  }
  return identity;
}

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
  add_model_extensions(analysis.models, identity);
  const average::Chain& chain = closure.truth.ensembles.front().chain;
  if (chain.bin > 1) identity.values.add("bin", chain.bin);
  if (chain.allowance == average::Allowance::none) identity.values.add("autocorrelation", false);
  if (chain.allowance == average::Allowance::each_point) {
    identity.values.add("autocorrelation", std::string("each point"));
  }
  if (!analysis.is_correlated) identity.values.add("correlated", false);
  return identity;
}

void write_identity(const Hdf5Group& group, const RunIdentity& identity) {
  const View values(identity.values);
  for (const std::string& name : values.keys()) {
    group.set_guarded_attribute(name, json_text(values[name]));
  }
  for (const auto& [name, matrix] : identity.covariances) group.write(link_name(name), matrix);
  for (const auto& [name, vector] : identity.vectors) {
    group.write(link_name(name), {vector.size()}, vector.data());
  }
}

bool has_covariance(const Hdf5Group& stored, const std::string& link, const Matrix& covariance) {
  const Shape shape = {covariance.rows(), covariance.cols()};
  if (!stored.has(link) || stored.dataset(link).shape() != shape) return false;
  const Vector deviation = covariance.diagonal().cwiseAbs().cwiseSqrt();
  const Matrix tolerance = ROUNDING * deviation * deviation.transpose();
  const Matrix difference = stored.dataset(link).read_matrix() - covariance;
  return (difference.array().abs() <= tolerance.array()).all();
}

std::optional<std::string> first_difference(const Hdf5Group& stored, const RunIdentity& identity) {
  const View values(identity.values);
  for (const std::string& name : values.keys()) {
    if (!json_equals(stored.text_attribute(name).value_or(""), values[name])) return name;
  }
  for (const std::string& name : stored.attribute_names()) {
    if (!values.has(name)) return name;
  }
  for (const auto& [name, matrix] : identity.covariances) {
    if (!has_covariance(stored, link_name(name), matrix)) return name;
  }
  for (const auto& [name, vector] : identity.vectors) {
    if (!has_vector(stored, link_name(name), vector)) return name;
  }
  return std::nullopt;
}

std::string describe_difference(const std::string& name) {
  static const std::map<std::string, std::string> WORDS = {
      {"projection", "problem"},
      {"experiment_covariance", "problem: its Ve differs"},
      {"method_covariance", "problem: its Vm differs"},
      {"groups", "problem: its groups differ"},
      {"kinds", "problem: its kinds of response differ"},
      {"residual", "problem: its residual differs"},
      {"job", "job"},
      {"seed", "seed"},
      {"sampling", "kind of sampling"},
      {"optimizer", "optimizer"}};
  if (WORDS.contains(name)) return WORDS.at(name);
  if (name == "model_extensions" || name.starts_with(PARTS)) {
    return "job: a model's plus, prior_factors or group_correlation differs";
  }
  if (name == "data" || name.starts_with(DATA)) return "job: its data differ";
  if (name == "exclude" || name == "filter") {
    return fmt::format(
        "job: its \"{}\" in [adjust] differs (release 1.0 ran a study without that table, so take "
        "it out of the job to go on with such a run)",
        name);
  }
  if (name.starts_with(MATRICES)) {
    return fmt::format("problem: its matrix {} differs", name.substr(MATRICES.size()));
  }
  return fmt::format("job: its {} {}", name, name.ends_with('s') ? "differ" : "differs");
}

}  // namespace abic::io
