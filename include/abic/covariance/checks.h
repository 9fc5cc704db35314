// Checks on matrices that users supply. Each throws InputError with the cause, and the caller adds
// the place. Entries are named [row, column] from zero, as in NumPy, and a block's from its origin.
#pragma once

#include "abic/core/matrix.h"

namespace abic::covariance {

void require_finite(const MatrixView& values, Index row = 0, Index column = 0);

// `upper` must be the transpose of `lower` but for rounding, which the deviations of its rows and
// columns scale.
void require_mirror(const Matrix& upper, const Matrix& lower, const Vector& row_deviations,
                    const Vector& column_deviations, Index row, Index column);

// Finite and symmetric; the result is exactly so.
Matrix checked_symmetric(Matrix values, Index origin = 0);
// And with no variance that is negative by more than `rounding` of the largest.
Matrix checked_covariance(Matrix values, Index origin = 0, double rounding = 0);

// Negative eigenvalues that the rounding of a typed table explains become zero.
Matrix without_negative_eigenvalues(Matrix covariance);

}  // namespace abic::covariance
