// A whole adjustment, from a problem and a plan. docs/adjustment.md says what each column means.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "abic/adjust/adjustment.h"
#include "abic/adjust/criticality.h"
#include "abic/adjust/data_notes.h"
#include "abic/adjust/libraries.h"
#include "abic/adjust/rankings.h"
#include "abic/adjust/worth.h"
#include "abic/covariance/provenance.h"
#include "abic/nuclear/prior_review.h"

namespace abic::adjust {

// The targets under the adopted row, with an entry for each.
struct TargetColumns {
  std::vector<std::string> name;
  // Relative to the calculated value.
  Vector shift, prior_variance, prior_sd, sd;
  Vector predicted_shift, predicted_sd;
  // In the target's own units; NaN if the problem has no calculated value.
  Vector calculated, adjusted, adjusted_sd, predicted, predicted_value_sd;
  // The target's group, and the stated sd of its calculation, which is relative.
  std::vector<std::string> group;
  Vector method_sd;
  // Empty text if the problem does not say.
  std::vector<std::string> kind;
};

enum class ExperimentStatus { used, excluded, filtered, planned };

// The experiments, in use or not, with an entry for each. "After" means under the adopted row, and
// all else is under the stated Vm.
struct ExperimentColumns {
  std::vector<std::string> name, group;
  std::vector<ExperimentStatus> status;
  Vector residual, residual_sd, residual_after, residual_after_sd;
  Vector experiment_sd, method_sd, method_sd_after, data_sd, data_sd_after;
  Vector individual_chi2, diagonal_chi2, delta_chi2, chi2_share;
  Vector left_out_prediction, left_out_sd, left_out_prediction_after, left_out_sd_after;
  Vector held_out_prediction, held_out_sd;
  // C/E, with the sd that Ve and the stated Vm give it.
  Vector c_over_e, c_over_e_sd, c_over_e_after;
  std::vector<bool> in_trend;
};

// How the experiments in use fare against their predictions from the other groups.
struct Validation {
  // The numbers of groups, of predicted experiments, and of those inside their 95% intervals.
  Index groups = 0, experiments = 0, inside = 0;
  // As in HeldOut.
  Index folds = 0;
};

// The adjusted covariance M' = M - H' K H, in factors that take no n² numbers.
struct AdjustedCovariance {
  // M.
  std::shared_ptr<const covariance::Prior> prior;
  // [G; g] M, whose first r rows are H.
  Matrix product;
  // K, and all else that serves a quantity whose covariance with the experiments is known.
  Posterior posterior;

  MatrixView cross_covariance() const { return product.topRows(posterior.solved.size()); }
};

struct Results {
  std::vector<AdjustmentRow> rows;
  // The name of the adopted row.
  std::string adopted;
  // The number of experiments in use.
  Index degrees_of_freedom = 0;
  // The experiments that the filter removed, in that order.
  std::vector<std::string> filtered;
  TargetColumns targets;
  // The covariance of the targets' shifts, which is t by t.
  Matrix target_covariance;
  ExperimentColumns experiments;
  Validation validation;
  std::optional<RobustFindings> robust;
  // c_k and E, each r by t.
  Matrix similarity_ck, similarity_e;
  std::vector<Criticality> criticality;
  std::vector<Worth> worth;
  Comparison comparison;
  UncertaintyRanking by_nuclide, by_reaction;
  PairRanking by_pair;
  ShiftRanking largest_shifts;
  nuclear::PriorReview prior_review;
  covariance::Provenance provenance;
  std::vector<AssumedUncertainty> assumed;
  covariance::ParameterLabels labels;
  AdjustedParameters parameters;
  AdjustedCovariance covariance;
  // What a reader must know before trusting the numbers.
  std::vector<std::string> notes;
};

// Carries out the plan, with its defaults, on a validated problem. Throws InputError if the plan
// is invalid, or the problem's covariances are impossible together. `review` is what
// prepare() said of the problem.
Results adjust(const covariance::Problem& problem, const AdjustmentPlan& plan,
               nuclear::PriorReview review = {});

// Adds the comparison of libraries, and its notes.
void add_comparison(Results& results, Comparison comparison);

// Fills `parameters.sd` if the problem was too large for adjust() to do so unasked, and brings the
// notes up to date.
void add_parameter_sds(Results& results);

}  // namespace abic::adjust
