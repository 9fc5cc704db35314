// Whether a matrix that a user supplies is a covariance. A check throws InputError with the cause,
// and its caller adds the place.
#pragma once

#include "abic/core/block_diagonal.h"

namespace abic::covariance {

// As checked_symmetric, and no variance may be negative by more than `rounding` of the largest.
Matrix checked_covariance(Matrix values, Index origin = 0, double rounding = 0);
void check_covariance(BlockDiagonal& covariance);

// Negative eigenvalues that the rounding of a typed table explains become zero.
BlockDiagonal without_negative_eigenvalues(BlockDiagonal covariance);

}  // namespace abic::covariance
