#pragma once

#include "abic/core/matrix.h"

namespace abic {

// Weights in proportion to exp(-criterion / 2) that sum to one. An infinite criterion gets none.
Vector model_weights(const Vector& criteria);

// The chance of a χ² at least this large. NaN without degrees of freedom.
double chi2_p_value(double chi2, double degrees_of_freedom);

// A normal variable lies within this many standard deviations 95% of the time.
inline constexpr double NORMAL_95 = 1.959964;

}  // namespace abic
