// The two large products of a projection: S M, and then (S M) S'.
#pragma once

#include "abic/covariance/problem.h"

namespace abic::covariance {

// rows M, in one pass over M's blocks. The same pass fills `diagonal` with M's, if it is given.
Matrix times_prior(const MatrixView& rows, const Prior& prior, Vector* diagonal = nullptr);

// left right', for a product that is known to be symmetric.
Matrix symmetric_product(const Matrix& left, const Matrix& right);

}  // namespace abic::covariance
