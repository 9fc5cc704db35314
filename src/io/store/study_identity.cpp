#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "abic/io/base/job_words.h"
#include "abic/io/store/run_identity.h"
#include "abic/study/setup.h"

namespace abic::io {
namespace {

using covariance::ModelSpec;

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
      if (a == b)
        identity.covariances.try_emplace(fmt::format("{}{}/{}", PRIOR_PART_PREFIX, i, a), joint);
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
    identity.covariances.try_emplace(MATRIX_PREFIX + name, responses.matrices.at(name).dense());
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

}  // namespace abic::io
