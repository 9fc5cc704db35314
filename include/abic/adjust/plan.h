// What an adjustment is to do, with experiments, models and rows named by their names.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "abic/adjust/consistency.h"
#include "abic/covariance/fitter.h"
#include "abic/covariance/rows.h"

namespace abic::adjust {

struct AdjustmentPlan {
  // With no models, with_defaults() gives the plan its own.
  std::vector<covariance::ModelSpec> models = {};
  std::vector<covariance::EnsembleSpec> ensembles = {};
  covariance::Optimizer optimizer = covariance::Optimizer::automatic;
  // The experiments that are predicted and not fitted.
  std::vector<std::string> excluded = {};
  std::optional<Chi2Filter> filter = {};
  // The row that gives the adjusted data: by default the first robust model, or else the first
  // ensemble's average, or else the model with the lowest ABIC.
  std::optional<std::string> adopted = {};
  // Where the job has its table [adjust].
  Origin origin = {};
};

// Gives a plan with no models the stated Vm, a scaled one, one variance a group if there are
// groups, their ensemble, and the robust model.
AdjustmentPlan with_defaults(AdjustmentPlan plan, const covariance::Responses& responses);

// Throws InputError unless the plan can be carried out on these experiments.
void validate(const AdjustmentPlan& plan, const covariance::Responses& responses);

// The part of that which concerns the exclusions and the filter.
void validate_selection(const AdjustmentPlan& plan, const covariance::Responses& responses);

// The positions of the experiments that the plan does not exclude, rising.
std::vector<Index> included_experiments(const AdjustmentPlan& plan,
                                        const covariance::Responses& responses);

// The position of the row that the plan names as adopted. The name may be in any letter case,
// unless a row is so spelt.
std::optional<Index> named_row(const AdjustmentPlan& plan,
                               const std::vector<covariance::RowSpec>& rows);

}  // namespace abic::adjust
