// Whether the first row of a matrix holds x values or is a sample like the rows below it.
#pragma once

#include "abic/core/matrix.h"

namespace abic::io {

// Most of the first row's values lie among those below them.
bool first_row_lies_among_samples(const Matrix& rows);

// The first row has three or more values, in equal steps that are not zero.
bool first_row_is_evenly_spaced(const Matrix& rows);

// The first row is more regular than noise would be: evenly spaced, or else rounder than the rows
// below, or in order where none of them is.
bool first_row_is_regular(const Matrix& rows);

}  // namespace abic::io
