#include "abic/core/matrix_checks.h"

#include <algorithm>
#include <cmath>

#include "abic/core/error.h"

namespace abic {
namespace {

// How far two correlations may differ. It passes triangles that were rounded apart to five digits.
constexpr double ASYMMETRY = 1e-4;

// The usual case, at the speed of memory: in small squares, since one side is read by columns.
bool is_exact_mirror(const Matrix& upper, const Matrix& lower) {
  constexpr Index SIDE = 8;
  const Index rows = upper.rows() / SIDE * SIDE, columns = upper.cols() / SIDE * SIDE;
  for (Index i = 0; i < rows; i += SIDE) {
    for (Index j = 0; j < columns; j += SIDE) {
      const Eigen::Matrix<double, SIDE, SIDE, Eigen::RowMajor> turned =
          lower.block<SIDE, SIDE>(j, i).transpose();
      if ((upper.block<SIDE, SIDE>(i, j) - turned).lpNorm<1>() != 0) return false;
    }
  }
  const Index last_rows = upper.rows() - rows, last_columns = upper.cols() - columns;
  return upper.bottomRows(last_rows) == lower.rightCols(last_rows).transpose() &&
         upper.rightCols(last_columns) == lower.bottomRows(last_columns).transpose();
}

std::optional<MatrixEntry> first_mismatch(const Matrix& upper, const Matrix& lower,
                                          const Vector& row_deviations,
                                          const Vector& column_deviations) {
  if (is_exact_mirror(upper, lower)) return std::nullopt;
  for (Index i = 0; i < upper.rows(); ++i) {
    for (Index j = 0; j < upper.cols(); ++j) {
      const double scale =
          std::max(row_deviations[i] * column_deviations[j], std::abs(upper(i, j)));
      const bool agrees = std::abs(upper(i, j) - lower(j, i)) <= ASYMMETRY * scale;
      if (!agrees) return MatrixEntry{i, j};
    }
  }
  return std::nullopt;
}

Vector deviations_of(const Matrix& square) {
  return square.diagonal().cwiseAbs().cwiseSqrt();
}

}  // namespace

std::optional<MatrixEntry> first_not_finite(const MatrixView& values) {
  if (std::isfinite(values.sum())) return std::nullopt;
  for (Index i = 0; i < values.rows(); ++i) {
    for (Index j = 0; j < values.cols(); ++j) {
      if (!std::isfinite(values(i, j))) return MatrixEntry{i, j};
    }
  }
  return std::nullopt;
}

std::optional<MatrixEntry> first_asymmetry(const Matrix& square) {
  const Vector deviations = deviations_of(square);
  return first_mismatch(square, square, deviations, deviations);
}

void require_finite(const MatrixView& values, Index row, Index column) {
  const std::optional<MatrixEntry> entry = first_not_finite(values);
  if (!entry) return;
  const auto [i, j] = *entry;
  throw InputError("entry [{}, {}] is {}, not a finite number", row + i, column + j,
                   std::isnan(values(i, j)) ? "NaN" : "infinite");
}

void require_mirror(const Matrix& upper, const Matrix& lower, const Vector& row_deviations,
                    const Vector& column_deviations, Index row, Index column) {
  const std::optional<MatrixEntry> entry =
      first_mismatch(upper, lower, row_deviations, column_deviations);
  if (!entry) return;
  require_finite(lower, column, row);
  const auto [i, j] = *entry;
  throw InputError("is not symmetric: entry [{0}, {1}] is {2:g}, but [{1}, {0}] is {3:g}", row + i,
                   column + j, upper(i, j), lower(j, i));
}

Matrix checked_symmetric(Matrix values, Index origin) {
  require_finite(values, origin, origin);
  if (is_exact_mirror(values, values)) return values;
  const Vector deviations = deviations_of(values);
  require_mirror(values, values, deviations, deviations, origin, origin);
  for (Index i = 0; i < values.rows(); ++i) {
    for (Index j = 0; j < i; ++j) values(i, j) = values(j, i) = (values(i, j) + values(j, i)) / 2;
  }
  return values;
}

}  // namespace abic
