// The paper's two steps on one measured residual: choose Vm by ABIC, and then adjust.
#pragma once

#include <cmath>
#include <string>
#include <vector>

#include "abic/adjust/plan.h"
#include "abic/adjust/posterior.h"
#include "abic/adjust/robust_findings.h"

namespace abic::adjust {

// What one RowSpec makes of the measured residual. A number that its kind lacks is NaN.
struct AdjustmentRow {
  std::string name;
  Vector theta;
  std::vector<std::string> theta_labels;
  std::vector<covariance::ThetaMeaning> theta_meanings;
  covariance::ThetaIntervals theta_intervals;
  double abic = std::nan("");
  // The weight among all the models. Only a model's row has one.
  double weight = std::nan("");
  // An average has no χ², and so no p-value.
  double chi2 = std::nan("");
  double p_value = std::nan("");
  // These have an entry for each target.
  Vector shift, variance, sd;
  // What a measurement of each target would show, with the method error of its own calculation.
  // NaN where the model does not say what that is.
  Vector predicted_shift, predicted_sd;
  bool has_converged = true;
  // What each model contributes to this row.
  Vector mixture;

  // Values of θ, or ends of their intervals, as what they mean: an sd, a factor on sds, or a
  // correlation.
  Vector sizes_of(const Vector& values) const;
};

// Each group's residuals, or each experiment's if there are no groups, as the other experiments in
// use predict them under the adopted row. The variance includes Ve and the method error.
struct HeldOut {
  // These have an entry for each experiment; NaN for those that are not in use.
  Vector prediction, variance;
  // In how many parts the groups were left out to fit θ. It is their number where that is
  // affordable, and 0 for a row that needs no second fit.
  Index folds = 0;
};

struct Adjustment {
  // The models, and the experiments that they were fitted to.
  ModelSpace space;
  // The experiments that the filter removed, in that order.
  std::vector<Index> removed;
  std::vector<AdjustmentRow> rows;
  // The adopted row's position.
  Index adopted = 0;
  // The adopted row's posterior.
  Posterior posterior;
  HeldOut held_out;
  // If the plan has a robust model.
  std::optional<RobustFindings> robust;
  // The experiments' consistency is judged under the stated Vm, as the filter is.
  Consistency consistency;
};

// The part of results.h's adjust() that does not depend on n. With its defaults, the plan must be
// valid. The default models are chosen here, for the experiments that the filter leaves.
Adjustment adjust(const covariance::Projection& projection, const AdjustmentPlan& plan);

}  // namespace abic::adjust
