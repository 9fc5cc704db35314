// The robust model's part in an adjustment.
#pragma once

#include "abic/adjust/adjustment.h"
#include "abic/robust/posterior.h"

namespace abic::adjust {

class RobustRow {
 public:
  // Runs the chain. `space` must outlive it, and `position` is that of a robust model there.
  // `experiments` counts the unused ones too.
  RobustRow(const ModelSpace& space, Index position, Index experiments);

  AdjustmentRow row() const;
  RobustFindings findings() const;
  // These two take a few r³ operations.
  Posterior posterior() const;
  HeldOut held_out() const;

 private:
  // Each experiment as predicted from those outside its part, mixed over draws of the sizes that
  // all experiments have informed. As an `outsider` it lacks its own and its group's terms.
  LeaveOneOut mixed_predictions(const std::vector<std::vector<Index>>& parts, bool outsider) const;
  // The same for one part, from a chain that has not seen it.
  robust::TargetEstimates refitted_prediction(const std::vector<Index>& part) const;
  // With NaN for the experiments that are not in use.
  Vector for_all(const Vector& of_used) const;

  const ModelSpace& space_;
  const covariance::Responses& responses_;
  Index position_;
  Index experiments_;
  robust::Model model_;
  robust::Posterior found_;
};

}  // namespace abic::adjust
