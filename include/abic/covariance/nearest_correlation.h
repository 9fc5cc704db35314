// Whether correlations are possible, and the nearest that are. docs/method.md has the formulas.
#pragma once

#include <vector>

#include "abic/core/matrix.h"

namespace abic::covariance {

// ERRORR prints as few as six digits, and the evaluations that it reads have no more.
inline constexpr double STORED_ROUNDING = 2e-5;
// No correlation that was possible is rounded to more than this.
inline constexpr double LARGEST_ROUNDED_CORRELATION = 1 + 2 * STORED_ROUNDING;
// Even in the largest matrix, a more negative eigenvalue is not put down to rounding.
inline constexpr double LARGEST_SLACK = 5e-3;

// Whether the matrix is positive semidefinite but for its entries' rounding. A parameter with no
// variance has a row of zeros, as from correlation_of().
bool is_possible(Matrix correlation);

// The positions of some of a matrix's rows and columns.
using Part = std::vector<Index>;

// The possible correlations that are nearest to `given`, in a sum of squares in which an entry
// beyond ±1 has little say. Each row is in one of the `kept` parts, whose own blocks must be
// possible and keep their bits.
Matrix nearest_correlation(const Matrix& given, const std::vector<Part>& kept);

}  // namespace abic::covariance
