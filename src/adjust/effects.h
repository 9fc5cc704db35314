// What the adopted posterior does to the parameters, and to all that depends on them.
#pragma once

#include "abic/adjust/results.h"

namespace abic::adjust {

struct Effects {
  // The experiments' calculated values.
  Estimates calculated;
  JointEstimates targets;
  // The prior shares are those of M as it is stated, whatever factors were fitted.
  VarianceShares shares;
  // Their variances are empty where AdjustedCovariance can give them later.
  Estimates parameters;
  AdjustedCovariance covariance;
};

// `projection` and `propagation` are the problem's own. This takes the propagation's product.
Effects effects_of(const covariance::Problem& problem, const covariance::Projection& projection,
                   Propagation& propagation, const Adjustment& adjustment);

}  // namespace abic::adjust
