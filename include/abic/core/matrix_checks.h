// Whether a matrix that a user supplies is finite and symmetric. A check throws InputError with the
// cause, and its caller adds the place. Entries are named [row, column] from zero, as in NumPy; a
// block of a larger matrix is given with the row and the column at which it begins.
#pragma once

#include <optional>

#include "abic/core/matrix.h"

namespace abic {

struct MatrixEntry {
  Index row = 0;
  Index column = 0;
};

std::optional<MatrixEntry> first_not_finite(const MatrixView& values);
// The first entry that differs from its mirror image by more than rounding explains.
std::optional<MatrixEntry> first_asymmetry(const Matrix& square);

void require_finite(const MatrixView& values, Index row = 0, Index column = 0);

// `upper` must be the transpose of `lower` but for rounding, which the deviations of its rows and
// columns scale.
void require_mirror(const Matrix& upper, const Matrix& lower, const Vector& row_deviations,
                    const Vector& column_deviations, Index row, Index column);

// The matrix must be finite and symmetric but for rounding. The result is exactly symmetric.
Matrix checked_symmetric(Matrix values, Index origin = 0);

}  // namespace abic
