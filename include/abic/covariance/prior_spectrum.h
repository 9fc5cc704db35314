// What needs M's eigenvalues. M is taken apart into sets of parameters that are correlated with
// each other and with nothing else, so the cost follows the largest set and not n.
#pragma once

#include "abic/covariance/problem.h"

namespace abic::covariance {

// Raises the eigenvalues of M, Ve and Vm to `floor`: the paper's Λ.
void apply_floor(Problem& problem, double floor);

// [G; g] F, where F F' = M. It turns n independent normal numbers into the effect of ΔT on the
// experiments and targets. Throws InputError if M is indefinite.
Matrix prior_loadings(const Problem& problem);

}  // namespace abic::covariance
