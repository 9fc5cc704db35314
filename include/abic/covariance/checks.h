// Whether a matrix that a user supplies is a covariance. A check throws InputError with the cause,
// and its caller adds the place.
#pragma once

#include "abic/core/matrix.h"

namespace abic::covariance {

// As checked_symmetric, and no variance may be negative by more than `rounding` of the largest.
Matrix checked_covariance(Matrix values, Index origin = 0, double rounding = 0);

// Negative eigenvalues that the rounding of a typed table explains become zero.
Matrix without_negative_eigenvalues(Matrix covariance);

}  // namespace abic::covariance
