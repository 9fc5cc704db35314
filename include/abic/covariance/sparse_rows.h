// Sparse matrices, whose products go through dense parts of a few rows. That is fast both where a
// row has a few entries and where it is full.
#pragma once

#include <Eigen/SparseCore>
#include <vector>

#include "abic/core/matrix.h"

namespace abic::covariance {

using SparseRows = Eigen::SparseMatrix<double, Eigen::RowMajor>;

// Some rows of a sparse matrix, in only those columns that any of them reaches. Both rise.
struct DenseRows {
  std::vector<Index> rows, columns;
  Matrix values;
};

DenseRows dense_rows(const SparseRows& matrix, const std::vector<Index>& rows);
// No two parts share a row.
SparseRows sparse_of(Index rows, Index columns, const std::vector<DenseRows>& parts);
SparseRows rows_among(const SparseRows& matrix, const std::vector<Index>& rows);
// The matrix with more columns on its right.
SparseRows with_columns(const SparseRows& matrix, const std::vector<Vector>& columns);
SparseRows sparse_product(const MatrixView& left, const SparseRows& right);

// The diagonal of rows covariance rows'.
Vector variances_of(const DenseRows& rows, const Matrix& covariance);
Vector variances_of(const SparseRows& rows, const Matrix& covariance);

}  // namespace abic::covariance
