// The χ² filter as a row of a study: each sample is adjusted under the stated Vm, to the
// experiments that the filter leaves.
#pragma once

#include "abic/adjust/consistency.h"
#include "abic/covariance/fits.h"

namespace abic::study {

inline constexpr const char* FILTERED_ROW = "chi2-filter";

// Fits the first samples of a batch. There is no θ, and ABIC is NaN.
covariance::Fits fit_filtered(const covariance::JointFactor& stated,
                              const adjust::Chi2Filter& filter, const Matrix& residuals,
                              Index samples);
// The rough cost of that, in cycles a sample.
double filtered_cost(Index experiments);

}  // namespace abic::study
