// The paper's two steps on one measured residual: choose Vm by ABIC, and then adjust.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "abic/adjust/consistency.h"
#include "abic/covariance/ensemble.h"
#include "abic/covariance/fitter.h"

namespace abic::adjust {

struct AdjustmentPlan {
  std::vector<covariance::ModelSpec> models;
  std::vector<covariance::Ensemble> ensembles;
  covariance::Optimizer optimizer = covariance::Optimizer::automatic;
  // Experiments that are predicted and not fitted.
  std::vector<Index> excluded;
  std::optional<Chi2Filter> filter;
  // A position in row_names(). By default the first ensemble's average, or else the best model.
  std::optional<Index> adopted;

  // The models, and then the two rows of each ensemble.
  std::vector<std::string> row_names() const;
};

// The stated Vm, a scaled one, one variance a group if there are groups, and their ensemble.
AdjustmentPlan default_plan(const covariance::Responses& responses);

struct AdjustmentRow {
  std::string name;
  Vector theta;
  std::vector<std::string> theta_labels;
  double abic = 0;
  // NaN for an average.
  double chi2 = 0;
  // Among all the models. NaN for an ensemble's rows.
  double weight = 0;
  Vector shift;
  Vector variance;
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
  std::vector<Index> used;
  // By the filter, in that order.
  std::vector<Index> removed;
  std::vector<AdjustmentRow> rows;
  Index adopted = 0;
  Posterior posterior;
  // Under the stated Vm, as the filter is.
  Consistency consistency;
};

// Throws InputError if the projection has no residual.
Adjustment adjust(const covariance::Projection& projection, const AdjustmentPlan& plan);

}  // namespace abic::adjust
