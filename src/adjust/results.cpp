#include "abic/adjust/results.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "abic/adjust/held_out.h"
#include "abic/core/error.h"
#include "abic/core/weights.h"
#include "abic/covariance/planned.h"
#include "abic/covariance/room.h"
#include "abic/nuclear/missing.h"
#include "abic/nuclear/prior_factors.h"
#include "adjust/effects.h"
#include "adjust/unmeasured.h"

namespace abic::adjust {
namespace {

// Up to this r² n, the sds of all parameters take about a millisecond and come with every result.
constexpr Index CHEAP_SDS = 5'000'000;

TargetColumns target_columns(const covariance::Projection& projection, const AdjustmentRow& row) {
  const covariance::Responses& responses = projection.responses;
  TargetColumns targets;
  targets.name = responses.target_names;
  targets.shift = row.shift;
  targets.prior_variance = projection.prior_variance();
  targets.prior_sd = targets.prior_variance.cwiseSqrt();
  targets.sd = row.sd;
  targets.calculated =
      responses.target_calculated.value_or(Vector::Constant(responses.targets(), std::nan("")));
  targets.adjusted = targets.calculated.array() * (1 + row.shift.array());
  targets.adjusted_sd = targets.calculated.cwiseAbs().cwiseProduct(row.sd);
  targets.predicted_shift = row.predicted_shift;
  targets.predicted_sd = row.predicted_sd;
  targets.predicted = targets.calculated.array() * (1 + row.predicted_shift.array());
  targets.predicted_value_sd = targets.calculated.cwiseAbs().cwiseProduct(row.predicted_sd);
  targets.group = responses.target_groups;
  targets.group.resize(responses.targets());
  targets.kind = responses.target_kinds;
  targets.kind.resize(responses.targets());
  targets.method_sd = responses.target_method_sd;
  if (targets.method_sd.size() == 0)
    targets.method_sd.setConstant(responses.targets(), std::nan(""));
  return targets;
}

ExperimentColumns experiment_columns(const covariance::Projection& projection,
                                     const Adjustment& adjustment, const Estimates& calculated) {
  const covariance::Responses& responses = projection.responses;
  const Posterior& posterior = adjustment.posterior;
  const Index r = responses.experiments();
  ExperimentColumns columns;
  columns.name = responses.experiment_names;
  columns.group = responses.experiment_groups;
  columns.group.resize(r);
  columns.status.assign(r, ExperimentStatus::excluded);
  for (const Index i : adjustment.space.used) columns.status[i] = ExperimentStatus::used;
  for (const Index i : adjustment.removed) columns.status[i] = ExperimentStatus::filtered;
  for (const Index i : covariance::planned_experiments(responses)) {
    columns.status[i] = ExperimentStatus::planned;
  }

  // A residual's variance has three parts: the data's, the experiment's own and the method's.
  const Vector data = projection.data_variance();
  const Vector& data_after = calculated.variance;
  const Vector own = responses.experiment_covariance.diagonal();
  Vector method = Vector::Zero(r);
  if (responses.method_covariance) method = responses.method_covariance->diagonal();
  // No method variance was fitted to an experiment that is not in use, so it keeps the stated one.
  const Vector& fitted = posterior.method_variance;
  const Vector method_after = fitted.array().isNaN().select(method, fitted);

  columns.residual = *responses.residual;
  columns.residual_sd = (data + own + method).cwiseSqrt();
  columns.residual_after = columns.residual - calculated.shift;
  columns.residual_after_sd = (data_after + own + method_after).cwiseSqrt();
  columns.c_over_e = (1 + columns.residual.array()).inverse();
  columns.c_over_e_sd = (own + method).cwiseSqrt().cwiseProduct(columns.c_over_e.cwiseAbs2());
  columns.c_over_e_after = (1 + calculated.shift.array()) * columns.c_over_e.array();
  columns.experiment_sd = own.cwiseSqrt();
  columns.method_sd = method.cwiseSqrt();
  columns.method_sd_after = fitted.cwiseSqrt();
  columns.data_sd = data.cwiseSqrt();
  columns.data_sd_after = data_after.cwiseSqrt();

  const Consistency& consistency = adjustment.consistency;
  columns.individual_chi2 = consistency.individual_chi2;
  columns.diagonal_chi2 = consistency.diagonal_chi2;
  columns.delta_chi2 = consistency.delta_chi2;
  columns.chi2_share = consistency.chi2_share;
  columns.left_out_prediction = consistency.left_out.prediction;
  columns.left_out_sd = consistency.left_out.variance.cwiseSqrt();
  columns.left_out_prediction_after = posterior.left_out.prediction;
  columns.left_out_sd_after = posterior.left_out.variance.cwiseSqrt();
  columns.held_out_prediction = adjustment.held_out.prediction;
  columns.held_out_sd = adjustment.held_out.variance.cwiseSqrt();
  return columns;
}

Validation validation_of(const ExperimentColumns& columns, const Adjustment& adjustment) {
  const Vector misses = (columns.residual - columns.held_out_prediction).cwiseAbs();
  return {.groups = std::ssize(members_of_groups(adjustment.space.projection.responses)),
          .experiments = columns.held_out_sd.array().isFinite().count(),
          .inside = (misses.array() <= NORMAL_95 * columns.held_out_sd.array()).count(),
          .folds = adjustment.held_out.folds};
}

AdjustedParameters adjusted_parameters(const Estimates& estimates, Vector prior_variance) {
  AdjustedParameters parameters;
  parameters.shift = estimates.shift;
  parameters.sd = estimates.variance.cwiseSqrt();
  parameters.prior_variance = std::move(prior_variance);
  parameters.prior_sd = parameters.prior_variance.cwiseSqrt();
  const Vector ratio = parameters.shift.cwiseQuotient(parameters.prior_sd);
  parameters.shift_in_sigmas = (parameters.prior_sd.array() > 0).select(ratio, std::nan(""));
  return parameters;
}

// The adjusted sds of the parameters whose columns of H are `h`.
Vector sds_after(const Posterior& posterior, const MatrixView& h, const Vector& prior_variance) {
  return (prior_variance - posterior.variance_reductions(h)).cwiseSqrt();
}

ShiftRanking largest_shifts(const Results& results) {
  ShiftRanking ranking = rank_shifts(results.labels, results.parameters);
  const AdjustedCovariance& adjusted = results.covariance;
  const AdjustedParameters& parameters = results.parameters;
  const Vector sd =
      parameters.sd.size() > 0
          ? Vector(parameters.sd(ranking.index))
          : sds_after(adjusted.posterior,
                      adjusted.cross_covariance()(Eigen::indexing::all, ranking.index),
                      parameters.prior_variance(ranking.index));
  ranking.sd.assign(sd.begin(), sd.end());
  return ranking;
}

// The parameters known to have a negative adjusted variance: all of them if `sd` is there.
Index negative_variances(const Results& results) {
  const AdjustedParameters& parameters = results.parameters;
  if (parameters.sd.size() > 0) return parameters.sd.array().isNaN().count();
  Index count = (parameters.prior_variance.array() < 0).count();
  for (const double sd : results.largest_shifts.sd) count += std::isnan(sd) ? 1 : 0;
  return count;
}

std::vector<std::string> notes_on(const Results& results) {
  std::vector<std::string> notes = results.prior_review.notes;
  if (results.degrees_of_freedom == 0) {
    notes.emplace_back(
        "the problem has no /residual, so no model is fitted and nothing is adjusted");
  }
  for (const std::vector<std::string>& more :
       {notes_on_assumed(results.assumed), nuclear::notes_on_left_out(results.provenance.missing),
        notes_on_shifts(results.labels, results.parameters.shift, results.targets.name,
                        results.targets.shift),
        results.robust ? notes_on(*results.robust) : std::vector<std::string>(),
        notes_on(results.criticality), results.comparison.notes}) {
    notes.insert(notes.end(), more.begin(), more.end());
  }
  for (const AdjustmentRow& row : results.rows) {
    if (row.has_converged) continue;
    notes.push_back(
        fmt::format("the fit of \"{}\" did not converge; its best point is given", row.name));
  }
  const std::vector<std::string>& groups = results.experiments.group;
  for (std::size_t j = 0; j < results.targets.name.size(); ++j) {
    const std::string& group = results.targets.group[j];
    if (group.empty() || std::ranges::count(groups, group) > 0) continue;
    notes.push_back(fmt::format("the target \"{}\" names the group \"{}\", which no experiment has",
                                results.targets.name[j], group));
  }
  if (const Index negative = negative_variances(results); negative > 0) {
    notes.push_back(
        fmt::format("M is indefinite, and {}{} adjusted parameters come out with a negative "
                    "variance; they are flagged, and have no standard deviation",
                    results.parameters.sd.size() > 0 ? "" : "at least ", negative));
  }
  return notes;
}

covariance::Projection projection_for(const std::vector<covariance::ModelSpec>& models,
                                      const covariance::ScaledProblem& scaled,
                                      const Matrix& product) {
  const covariance::Responses& responses = scaled.problem.responses;
  if (covariance::may_have_low_rank(responses.experiments(), product.cols(), models)) {
    std::optional<covariance::Projection> found = covariance::low_rank_projection(scaled, models);
    if (found) return std::move(*found);
    // The problem was admitted in the hope of that form.
    covariance::require_room({responses.experiments(), responses.targets(), product.cols(), 0},
                             models);
  }
  return covariance::project(scaled, product);
}

Results results_of(const covariance::Problem& problem, const AdjustmentPlan& plan,
                   const Propagation& propagation, const covariance::Projection& projection,
                   const Adjustment& adjustment, Effects effects) {
  Results results;
  results.rows = adjustment.rows;
  results.adopted = adjustment.rows[adjustment.adopted].name;
  results.degrees_of_freedom = std::ssize(adjustment.space.used);
  for (const Index i : adjustment.removed) {
    results.filtered.push_back(problem.responses.experiment_names[i]);
  }
  results.targets = target_columns(projection, adjustment.rows[adjustment.adopted]);
  results.target_covariance = effects.targets.covariance.selfadjointView<Eigen::Lower>();
  results.target_covariance.diagonal() = adjustment.rows[adjustment.adopted].variance;
  results.experiments = experiment_columns(projection, adjustment, effects.calculated);
  results.validation = validation_of(results.experiments, adjustment);
  results.robust = adjustment.robust;
  results.similarity_ck = similarity_ck(projection);
  results.similarity_e = similarity_e(problem);
  results.criticality =
      criticality_of(projection.responses, adjustment, results.similarity_ck, plan.limit);
  results.experiments.in_trend.assign(projection.experiments(), false);
  for (const Index i :
       trend_experiments(projection.responses, adjustment.space.used, results.similarity_ck)) {
    results.experiments.in_trend[i] = !results.criticality.empty();
  }
  results.worth = worth_of(projection, plan, adjustment);

  const VarianceShares& shares = effects.shares;
  results.by_nuclide = rank_nuclides(problem, propagation.index, shares);
  results.by_reaction = rank_reactions(problem, propagation, shares);
  results.assumed = assumed_uncertainties(problem, propagation.index, shares);
  results.by_pair = rank_pairs(problem, propagation);

  results.labels = problem.labels;
  results.parameters = adjusted_parameters(effects.parameters, propagation.parameter_variance);
  results.covariance = std::move(effects.covariance);
  results.largest_shifts = largest_shifts(results);
  return results;
}

Results results_of(const covariance::Problem& problem, const AdjustmentPlan& plan) {
  Propagation propagation(problem);
  if (!problem.responses.residual) {
    const covariance::Projection projection = unmeasured_projection(problem, propagation);
    return results_of(problem, plan, propagation, projection, unmeasured_adjustment(projection),
                      unmeasured_effects(problem, projection, propagation));
  }
  const covariance::ScaledProblem scaled{problem, propagation.parameter_variance};
  covariance::Projection projection =
      projection_for(with_defaults(plan, problem.responses).models, scaled, propagation.product);
  nuclear::add_prior_parts(projection, problem, plan.models);
  const Adjustment adjustment = adjust(projection, plan);
  Effects effects = effects_of(problem, projection, propagation, adjustment);
  return results_of(problem, plan, propagation, projection, adjustment, std::move(effects));
}

}  // namespace

Results adjust(const covariance::Problem& problem, const AdjustmentPlan& plan,
               nuclear::PriorReview review) {
  const covariance::Responses& responses = problem.responses;
  validate(with_defaults(plan, responses), responses);
  Results results =
      with_default_place(responses.origin.place, [&] { return results_of(problem, plan); });
  results.prior_review = std::move(review);
  if (problem.provenance) results.provenance = *problem.provenance;
  results.notes = notes_on(results);
  const Index r = responses.experiments();
  if (r * r * problem.parameters() <= CHEAP_SDS) add_parameter_sds(results);
  return results;
}

void add_comparison(Results& results, Comparison comparison) {
  results.comparison = std::move(comparison);
  results.notes = notes_on(results);
}

void add_parameter_sds(Results& results) {
  AdjustedParameters& parameters = results.parameters;
  if (parameters.sd.size() > 0) return;
  const AdjustedCovariance& adjusted = results.covariance;
  parameters.sd =
      sds_after(adjusted.posterior, adjusted.cross_covariance(), parameters.prior_variance);
  results.notes = notes_on(results);
}

}  // namespace abic::adjust
