#include "abic/study/setup.h"

#include <algorithm>

#include "abic/core/error.h"
#include "abic/covariance/prior_spectrum.h"
#include "abic/nuclear/prior_factors.h"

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
  Vector theta;
  if (models.front().q() > 0) {
    if (!responses.residual) {
      throw InputError("the model \"{}\" needs a /residual in the problem to be fitted to",
                       spec.name);
    }
    theta =
        covariance::Fitter(projection, models).fit_one(*responses.residual).front().theta.col(0);
  }
  Matrix covariance = Matrix::Zero(responses.experiments(), responses.experiments());
  models.front().add_to(covariance, theta);
  return {covariance.selfadjointView<Eigen::Lower>(), models.front(), theta};
}

// What the design's `truth` names.
Truth truth_of(const StudyDesign& design, const covariance::Projection& projection) {
  const covariance::Responses& responses = projection.responses;
  if (!design.truth) {
    if (responses.method_covariance) return {*responses.method_covariance};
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
    return is_matrix ? Truth{covariance::named_matrix(responses, name)}
                     : fitted_truth(*model, projection);
  };
  return with_place(design.origin.of("truth"), [&] { return with_place("\"truth\"", find_truth); });
}

}  // namespace

StudySetup set_up(const StudyDesign& design, const covariance::Problem& problem) {
  validate(design);
  return with_default_place(problem.responses.origin.place, [&] {
    StudySetup setup{design, covariance::project(problem), {}, {}};
    nuclear::add_prior_parts(setup.projection, problem, design.models);
    Truth truth = truth_of(design, setup.projection);
    setup.true_method_covariance = std::move(truth.method_covariance);
    std::optional<covariance::Problem> fitted;
    if (truth.model.doubts.size() > 0) {
      fitted = covariance::problem_at(problem, setup.projection, truth.model, truth.theta);
      setup.fitted_projection = covariance::project(*fitted);
    }
    if (design.sampling == Sampling::full) {
      setup.prior_loadings = covariance::prior_loadings(fitted ? *fitted : problem);
    }
    return setup;
  });
}

}  // namespace abic::study
