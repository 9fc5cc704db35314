// The paper's two steps on one measured residual: choose Vm by ABIC, and then adjust.
#pragma once

#include <cmath>
#include <string>
#include <vector>

#include "abic/adjust/plan.h"

namespace abic::adjust {

// What one RowSpec makes of the measured residual. A number that its kind lacks is NaN.
struct AdjustmentRow {
  std::string name;
  Vector theta;
  std::vector<std::string> theta_labels;
  double abic = std::nan("");
  // The weight among all the models. Only a model's row has one.
  double weight = std::nan("");
  // An average has no χ², and so no p-value.
  double chi2 = std::nan("");
  double p_value = std::nan("");
  // These have an entry for each target.
  Vector shift, variance, sd;
  bool has_converged = true;
  // What each model contributes to this row.
  Vector mixture;
};

// The adopted row, in a form that serves any quantity whose covariance with the experiments'
// calculated values is h: its shift is h' solved, and its variance falls by h' kernel h.
// Experiments that are not in use have zeros in both.
struct Posterior {
  // Vt⁻¹d, averaged over the models.
  Vector solved;
  // Vt⁻¹, averaged over the models, less the covariance of their Vt⁻¹d.
  Matrix kernel;
  // These have NaN for experiments that are not in use.
  Vector method_variance;
  LeaveOneOut left_out;

  // For the quantities in the columns of `h`.
  Vector shifts(const MatrixView& h) const { return h.transpose() * solved; }
  Vector variance_reductions(const MatrixView& h) const;
};

struct Adjustment {
  // The experiments that were fitted.
  std::vector<Index> used;
  // The experiments that the filter removed, in that order.
  std::vector<Index> removed;
  std::vector<AdjustmentRow> rows;
  // The adopted row's position.
  Index adopted = 0;
  Posterior posterior;
  // The experiments' consistency is judged under the stated Vm, as the filter is.
  Consistency consistency;
};

// The part of results.h's adjust() that does not depend on n. The plan must be valid.
Adjustment adjust(const covariance::Projection& projection, const AdjustmentPlan& plan);

}  // namespace abic::adjust
