// What a fit that leaves the correlations out of its χ² must still take from them. R is the
// correlation of the kept points, and Q' = [G D] the basis of the JacobianFactor.
// docs/averaging-method.md has the formulas.
#pragma once

#include "abic/average/jacobian_factor.h"

namespace abic::average {

// T with T'T = G R G' + D D', so that the parameters have the sandwich covariance V'T'T V.
Matrix sandwich_root(const MatrixView& correlation, const JacobianFactor& factor);

// χ² is distributed about as `unit` times a χ² variable of mean / unit degrees of freedom.
struct ExpectedChi2 {
  double mean = 0;
  double unit = 1;
};

// The last `inputs` parameters count in χ² as so many more, independent points.
ExpectedChi2 expected_chi2(const MatrixView& correlation, const JacobianFactor& factor,
                           Index inputs);

}  // namespace abic::average
