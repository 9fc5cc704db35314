#include "abic/study/setup.h"

#include <fmt/format.h>

#include <algorithm>

#include "abic/core/error.h"
#include "abic/covariance/prior_spectrum.h"
#include "abic/nuclear/prior_factors.h"
#include "abic/robust/posterior.h"

namespace abic::study {
namespace {

struct Truth {
  Matrix method_covariance;
  // The model and its θ, if it is one.
  covariance::Model model = {};
  Vector theta = {};
};

Truth fitted_truth(const covariance::ModelSpec& spec, const covariance::Projection& projection) {
  const covariance::Responses& responses = projection.responses;
  const std::vector<covariance::Model> models = covariance::make_models({spec}, responses);
  const covariance::Model& model = models.front();
  if ((model.q() > 0 || model.is_robust) && !responses.residual) {
    throw InputError("the model \"{}\" needs a /residual in the problem to be fitted to",
                     spec.name);
  }
  Vector theta;
  if (model.q() > 0) {
    theta =
        covariance::Fitter(projection, models).fit_one(*responses.residual).front().theta.col(0);
  }
  Matrix covariance = Matrix::Zero(responses.experiments(), responses.experiments());
  model.add_to(covariance, theta);
  if (model.is_robust) {
    const robust::Model robust(responses, covariance::joint_factor(projection, covariance));
    covariance += robust.terms.covariance_at(
        robust::posterior_of(robust, responses, *responses.residual).mean_size);
  }
  return {covariance.selfadjointView<Eigen::Lower>(), model, theta};
}

void take_defaults(StudySetup& setup) {
  covariance::Responses& responses = setup.projection.responses;
  adjust::AdjustmentPlan plan = adjust::with_defaults(setup.design.plan(), responses);
  setup.design.models = std::move(plan.models);
  setup.design.ensembles = std::move(plan.ensembles);
  if (setup.design.truth) return;
  setup.notes.push_back(fmt::format(
      "the samples are drawn with {}, so the model \"stated\" is right by construction; the job "
      "key \"truth\" tries other errors, and truth = \"robust\" those that the residuals suggest",
      responses.method_covariance ? "the stated Vm"
                                  : "no method error, as the problem states none"));
  if (!responses.method_covariance) responses.method_covariance = named_matrix(responses, "Vm");
}

// What the design's `truth` names.
Truth truth_of(const StudyDesign& design, const covariance::Projection& projection) {
  const covariance::Responses& responses = projection.responses;
  if (!design.truth) {
    if (responses.method_covariance) return {responses.method_covariance->dense()};
    throw InputError(
        "/method_covariance is missing, and a study draws from it; add it, or set the job key "
        "\"truth\"");
  }
  const std::string& name = *design.truth;
  const auto model = std::ranges::find(design.models, name, &covariance::ModelSpec::name);
  const bool is_model = model != design.models.end();
  // A built-in matrix goes by any letter case, but then gives way to a model that is so spelt.
  const bool is_exact =
      name == "Vm" || name == "Ve" || name == "I" || responses.matrices.contains(name);
  const bool is_matrix = covariance::names_a_matrix(responses, name) && (is_exact || !is_model);
  const auto find_truth = [&] {
    if (is_matrix == is_model) {
      throw InputError("\"{}\" is {} a matrix of the problem {} a model of the job", name,
                       is_matrix ? "both" : "neither", is_matrix ? "and" : "nor");
    }
    return is_matrix ? Truth{covariance::named_matrix(responses, name).dense()}
                     : fitted_truth(*model, projection);
  };
  return with_place(design.origin.of("truth"), [&] { return with_place("\"truth\"", find_truth); });
}

// A problem may lack these, and still serve adjust.
void require_studiable(const covariance::Problem& problem) {
  const covariance::Responses& responses = problem.responses;
  if (responses.targets() == 0) {
    throw InputError::at(responses.place_of("target_sensitivity"),
                         "has no targets, and a study measures how well they are predicted");
  }
  // An import gives a Ve of zero to experiments that are only names.
  const bool lacks_errors =
      problem.provenance && !responses.residual && responses.experiment_covariance.is_zero();
  if (responses.experiments() == 0 || lacks_errors) {
    throw InputError::at(responses.origin.place,
                         "has no experiments with a measured_sd, which a study needs to draw "
                         "their measurements");
  }
}

}  // namespace

StudySetup set_up(const StudyDesign& design, const covariance::Problem& problem) {
  validate(design);
  adjust::validate_filter(design.plan());
  require_studiable(problem);
  return with_default_place(problem.responses.origin.place, [&] {
    StudySetup setup{design, covariance::project(problem), {}, {}};
    nuclear::add_prior_parts(setup.projection, problem, design.models);
    const std::vector<Index> used = selected_experiments(design.selection, setup.projection);
    for (Index i = 0; i < problem.responses.experiments(); ++i) {
      if (std::ranges::binary_search(used, i)) continue;
      setup.excluded.push_back(problem.responses.experiment_names[i]);
    }
    if (!setup.excluded.empty()) setup.projection = covariance::restricted(setup.projection, used);
    if (design.models.empty()) take_defaults(setup);
    Truth truth = truth_of(setup.design, setup.projection);
    setup.true_method_covariance = std::move(truth.method_covariance);
    std::optional<covariance::Problem> fitted;
    if (truth.model.doubts.size() > 0) {
      fitted = covariance::problem_at(problem, setup.projection, truth.model, truth.theta);
      setup.fitted_projection = covariance::restricted(covariance::project(*fitted), used);
    }
    if (design.sampling == Sampling::full) {
      std::vector<Index> rows = used;
      for (Index j = 0; j < problem.responses.targets(); ++j) {
        rows.push_back(problem.responses.experiments() + j);
      }
      setup.prior_loadings =
          covariance::prior_loadings(fitted ? *fitted : problem)(rows, Eigen::indexing::all);
    }
    return setup;
  });
}

}  // namespace abic::study
