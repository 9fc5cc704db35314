// A batch is a Matrix with one quantity to a row and one sample to a column, so that a vector
// register holds one quantity of neighbouring samples. Its columns are a multiple of BATCH_STEP.
#pragma once

#include <string>
#include <vector>

#include "abic/core/matrix.h"

namespace abic {

// The floats in the widest vector.
inline constexpr Index BATCH_STEP = 16;

inline Index batch_width(Index samples) {
  return (samples + BATCH_STEP - 1) / BATCH_STEP * BATCH_STEP;
}

// matrix * batch. Unlike BLAS, it gives a sample the same bits whatever its neighbours, and it
// skips the zeros that end the rows of a lower triangle.
Matrix transform_batch(const MatrixView& matrix, const Matrix& batch);
void add_transformed_batch(const MatrixView& matrix, const Matrix& batch, Matrix& sum);

// A batch of equal samples.
Matrix constant_batch(const Vector& sample, Index width);

// One row: each sample's sum of squares.
Matrix squared_norms(const Matrix& batch);

// The vector instructions in use, such as "AVX-512".
std::string vector_target();
// The doubles in one of its vectors.
Index vector_width();
// From the widest down.
std::vector<std::string> available_vector_targets();
// Uses nothing wider than the named target. Throws InputError if this CPU lacks it.
void limit_vector_target(const std::string& name);

}  // namespace abic
