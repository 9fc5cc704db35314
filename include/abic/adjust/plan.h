// What an adjustment is to do, with experiments, models and rows named by their names.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "abic/adjust/consistency.h"
#include "abic/adjust/selection.h"
#include "abic/covariance/fitter.h"
#include "abic/covariance/rows.h"
#include "abic/nuclear/prior_review.h"

namespace abic::adjust {

// What an upper subcritical limit is to allow for.
struct LimitSpec {
  // The administrative margin, in k-eff.
  double margin = 0;
  double confidence = 0.95;
};

struct AdjustmentPlan {
  // With no models, with_defaults() gives the plan its own.
  std::vector<covariance::ModelSpec> models = {};
  std::vector<covariance::EnsembleSpec> ensembles = {};
  covariance::Optimizer optimizer = covariance::Optimizer::automatic;
  // The other experiments are predicted and not fitted.
  Selection selection = {};
  std::optional<Chi2Filter> filter = {};
  // The row that gives the adjusted data: by default the first robust model, or else the first
  // ensemble's average, or else the model with the lowest ABIC.
  std::optional<std::string> adopted = {};
  // Where the job has its table [adjust].
  Origin origin = {};
  std::optional<LimitSpec> limit = {};
};

// Gives a plan with no models the stated Vm, a scaled one, one variance a group if there are
// groups, their ensemble, and the robust model.
AdjustmentPlan with_defaults(AdjustmentPlan plan, const covariance::Responses& responses);

// Throws InputError unless the plan can be carried out on these experiments. Its selection is
// checked where it is applied.
void validate(const AdjustmentPlan& plan, const covariance::Responses& responses);

// The part of that which concerns the filter.
void validate_filter(const AdjustmentPlan& plan);

// Readies a problem for an adjustment or a study: groups its experiments if their names allow it,
// and treats its M. The review has the notes on all that, and on any planned experiments.
nuclear::PriorReview prepare(covariance::Problem& problem, const nuclear::PriorTreatment& treatment,
                             const Selection& selection);

// The position of the row that the plan names as adopted. The name may be in any letter case,
// unless a row is so spelt.
std::optional<Index> named_row(const AdjustmentPlan& plan,
                               const std::vector<covariance::RowSpec>& rows);

}  // namespace abic::adjust
