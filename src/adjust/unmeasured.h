// A problem with no measurements is adjusted to nothing: every experiment counts as planned, and
// the posterior is the prior.
#pragma once

#include "adjust/effects.h"

namespace abic::adjust {

// It has no factor of A, which need not be definite here.
covariance::Projection unmeasured_projection(const covariance::Problem& problem,
                                             const Propagation& propagation);
// Its one row is named "prior".
Adjustment unmeasured_adjustment(const covariance::Projection& projection);
Effects unmeasured_effects(const covariance::Problem& problem,
                           const covariance::Projection& projection,
                           const Propagation& propagation);

}  // namespace abic::adjust
