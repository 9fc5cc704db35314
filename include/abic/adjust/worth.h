// What each experiment is worth to each target: the sd that the nuclear data leave without it, and
// with it. This is exact for one model with its θ held. It is an approximation for an average or
// the robust model, whose sds depend on what is measured.
#pragma once

#include <string>
#include <vector>

#include "abic/adjust/adjustment.h"

namespace abic::adjust {

struct Worth {
  std::string target, experiment;
  // Else it is in use.
  bool is_planned = false;
  // One of these is the adopted row's sd. The other is NaN for a planned experiment whose method
  // error the row does not say.
  double sd_without = 0, sd_with = 0;
  // 1 − sd_with² / sd_without².
  double variance_removed = 0;
};

// For each target the planned experiments and then those in use, each from the most valuable down.
// It takes r t operations, and if any are planned one factorisation for each point of the
// posterior.
std::vector<Worth> worth_of(const covariance::Projection& projection, const AdjustmentPlan& plan,
                            const Adjustment& adjustment);

}  // namespace abic::adjust
