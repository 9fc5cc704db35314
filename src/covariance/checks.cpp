#include "abic/covariance/checks.h"

#include "abic/core/error.h"
#include "abic/core/linalg.h"

namespace abic::covariance {
namespace {

// Of a correlation. It passes tables whose two triangles were rounded apart to six digits.
constexpr double ASYMMETRY = 2e-5;
// Rounding to three digits moves an entry by up to this share.
constexpr double TYPED_ROUNDING = 5e-3;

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

}  // namespace

void require_finite(const MatrixView& values, Index row, Index column) {
  if (std::isfinite(values.sum())) return;
  for (Index i = 0; i < values.rows(); ++i) {
    for (Index j = 0; j < values.cols(); ++j) {
      if (!std::isfinite(values(i, j))) {
        throw InputError("entry [{}, {}] is {}, not a finite number", row + i, column + j,
                         std::isnan(values(i, j)) ? "NaN" : "infinite");
      }
    }
  }
}

void require_mirror(const Matrix& upper, const Matrix& lower, const Vector& row_deviations,
                    const Vector& column_deviations, Index row, Index column) {
  if (is_exact_mirror(upper, lower)) return;
  for (Index i = 0; i < upper.rows(); ++i) {
    for (Index j = 0; j < upper.cols(); ++j) {
      const double scale =
          std::max(row_deviations[i] * column_deviations[j], std::abs(upper(i, j)));
      if (std::abs(upper(i, j) - lower(j, i)) <= ASYMMETRY * scale) continue;
      require_finite(lower, column, row);
      throw InputError("is not symmetric: entry [{0}, {1}] is {2:g}, but [{1}, {0}] is {3:g}",
                       row + i, column + j, upper(i, j), lower(j, i));
    }
  }
}

Matrix checked_symmetric(Matrix values, Index origin) {
  require_finite(values, origin, origin);
  if (is_exact_mirror(values, values)) return values;
  const Vector deviations = values.diagonal().cwiseAbs().cwiseSqrt();
  require_mirror(values, values, deviations, deviations, origin, origin);
  for (Index i = 0; i < values.rows(); ++i) {
    for (Index j = 0; j < i; ++j) values(i, j) = values(j, i) = (values(i, j) + values(j, i)) / 2;
  }
  return values;
}

Matrix checked_covariance(Matrix values, Index origin, double rounding) {
  values = checked_symmetric(std::move(values), origin);
  const auto variances = values.diagonal();
  if (Index lowest = 0; values.size() > 0 &&
                        variances.minCoeff(&lowest) < -rounding * std::abs(variances.maxCoeff())) {
    throw InputError("entry [{0}, {0}] is a negative variance, {1:g}", origin + lowest,
                     variances[lowest]);
  }
  return values;
}

Matrix without_negative_eigenvalues(Matrix covariance) {
  if (covariance.isDiagonal(0) || Cholesky::of(covariance)) return covariance;
  const Spectrum spectrum = spectrum_of(covariance);
  const double highest = spectrum.values.maxCoeff(), lowest = spectrum.values.minCoeff();
  // Small variances would hide an impossible correlation, and zero ones would hide from it.
  const Matrix correlation = correlation_of(covariance);
  const double typical_row = correlation.norm() / std::sqrt(correlation.rows());
  if (lowest < -TYPED_ROUNDING * highest ||
      eigenvalues_of(correlation).minCoeff() < -2 * TYPED_ROUNDING * typical_row) {
    throw InputError(
        "is indefinite beyond rounding, so it is no covariance: its eigenvalues run from {:.3g} to "
        "{:.3g}",
        lowest, highest);
  }
  if (lowest > -1e-14 * highest) return covariance;
  return spectrum.with_values(spectrum.values.cwiseMax(0));
}

}  // namespace abic::covariance
