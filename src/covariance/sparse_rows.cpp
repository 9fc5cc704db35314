#include "abic/covariance/sparse_rows.h"

#include <algorithm>
#include <numeric>

#include "abic/core/interruption.h"

namespace abic::covariance {
namespace {

constexpr Index BAND = 64;

std::vector<Index> band_from(Index first, Index rows) {
  throw_if_stopped();
  std::vector<Index> band(std::min(BAND, rows - first));
  std::iota(band.begin(), band.end(), first);
  return band;
}

}  // namespace

DenseRows dense_rows(const SparseRows& matrix, const std::vector<Index>& rows) {
  std::vector<Index> position(matrix.cols(), 0);
  for (const Index i : rows) {
    for (SparseRows::InnerIterator entry(matrix, i); entry; ++entry) position[entry.col()] = 1;
  }
  DenseRows part{rows, {}, {}};
  for (Index j = 0; j < matrix.cols(); ++j) {
    if (position[j] == 0) continue;
    position[j] = std::ssize(part.columns);
    part.columns.push_back(j);
  }
  part.values.setZero(std::ssize(rows), std::ssize(part.columns));
  for (Index i = 0; i < std::ssize(rows); ++i) {
    for (SparseRows::InnerIterator entry(matrix, rows[i]); entry; ++entry) {
      part.values(i, position[entry.col()]) = entry.value();
    }
  }
  return part;
}

SparseRows sparse_of(Index rows, Index columns, const std::vector<DenseRows>& parts) {
  // For each row, its part and its position there.
  std::vector<std::pair<const DenseRows*, Index>> sources(rows);
  Index entries = 0;
  for (const DenseRows& part : parts) {
    for (Index i = 0; i < std::ssize(part.rows); ++i) sources[part.rows[i]] = {&part, i};
    entries += (part.values.array() != 0).count();
  }
  SparseRows matrix(rows, columns);
  matrix.reserve(entries);
  for (Index row = 0; row < rows; ++row) {
    matrix.startVec(row);
    const auto [part, i] = sources[row];
    for (Index j = 0; part != nullptr && j < part->values.cols(); ++j) {
      if (part->values(i, j) != 0) matrix.insertBack(row, part->columns[j]) = part->values(i, j);
    }
  }
  matrix.finalize();
  return matrix;
}

SparseRows rows_among(const SparseRows& matrix, const std::vector<Index>& rows) {
  SparseRows part(std::ssize(rows), matrix.cols());
  part.reserve(matrix.nonZeros());
  for (Index i = 0; i < part.rows(); ++i) {
    part.startVec(i);
    for (SparseRows::InnerIterator entry(matrix, rows[i]); entry; ++entry) {
      part.insertBack(i, entry.col()) = entry.value();
    }
  }
  part.finalize();
  return part;
}

SparseRows with_columns(const SparseRows& matrix, const std::vector<Vector>& columns) {
  if (columns.empty()) return matrix;
  Eigen::SparseMatrix<double> wider = matrix;
  wider.conservativeResize(matrix.rows(), matrix.cols() + std::ssize(columns));
  for (Index j = 0; j < std::ssize(columns); ++j) {
    wider.col(matrix.cols() + j) = columns[j].sparseView();
  }
  return wider;
}

SparseRows sparse_product(const MatrixView& left, const SparseRows& right) {
  std::vector<DenseRows> parts;
  for (Index first = 0; first < left.rows(); first += BAND) {
    std::vector<Index> rows = band_from(first, left.rows()), reached;
    Eigen::RowVectorXd sizes = Eigen::RowVectorXd::Zero(left.cols());
    for (const Index i : rows) sizes += left.row(i).cwiseAbs();
    for (Index j = 0; j < sizes.size(); ++j) {
      if (sizes[j] != 0) reached.push_back(j);
    }
    const DenseRows factor = dense_rows(right, reached);
    Matrix values = Matrix(left(rows, reached)) * factor.values;
    parts.push_back({std::move(rows), factor.columns, std::move(values)});
  }
  return sparse_of(left.rows(), right.cols(), parts);
}

Vector variances_of(const DenseRows& rows, const Matrix& covariance) {
  const Matrix product = std::ssize(rows.columns) == covariance.rows()
                             ? Matrix(rows.values * covariance)
                             : rows.values * Matrix(covariance(rows.columns, rows.columns));
  return product.cwiseProduct(rows.values).rowwise().sum();
}

Vector variances_of(const SparseRows& rows, const Matrix& covariance) {
  Vector variances(rows.rows());
  for (Index first = 0; first < rows.rows(); first += BAND) {
    const DenseRows band = dense_rows(rows, band_from(first, rows.rows()));
    variances(band.rows) = variances_of(band, covariance);
  }
  return variances;
}

}  // namespace abic::covariance
