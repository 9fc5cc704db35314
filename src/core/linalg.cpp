#include "abic/core/linalg.h"

#include <complex>

#define LAPACK_COMPLEX_CPP
#include <lapacke.h>

#include "abic/core/error.h"

// To LAPACK our row-major lower triangle is a column-major upper one, which saves a transposition.
namespace abic {
namespace {

lapack_int order_of(const Matrix& matrix) {
  return static_cast<lapack_int>(matrix.rows());
}

lapack_int stride_of(const Matrix& matrix) {
  return std::max<lapack_int>(1, order_of(matrix));
}

Vector diagonalise(char job, Matrix& symmetric) {
  Vector values(symmetric.rows());
  if (LAPACKE_dsyevd(LAPACK_COL_MAJOR, job, 'U', order_of(symmetric), symmetric.data(),
                     stride_of(symmetric), values.data()) != 0) {
    throw RunError("LAPACK found no eigenvalues for a matrix of order {}", symmetric.rows());
  }
  return values.reverse();
}

}  // namespace

std::optional<Cholesky> Cholesky::of(Matrix matrix) {
  const lapack_int status = LAPACKE_dpotrf_work(LAPACK_COL_MAJOR, 'U', order_of(matrix),
                                                matrix.data(), stride_of(matrix));
  if (status != 0 || !matrix.diagonal().allFinite()) return std::nullopt;
  matrix.triangularView<Eigen::StrictlyUpper>().setZero();
  return Cholesky(std::move(matrix));
}

double Cholesky::log_determinant() const {
  return 2 * lower_.diagonal().array().log().sum();
}

Matrix Cholesky::solve(const MatrixView& right) const {
  Matrix solution = whiten(right);
  if (solution.size() > 0) lower_.transpose().triangularView<Eigen::Upper>().solveInPlace(solution);
  return solution;
}

Matrix Cholesky::whiten(const MatrixView& right) const {
  Matrix solution = right;
  if (solution.size() > 0) lower_.triangularView<Eigen::Lower>().solveInPlace(solution);
  return solution;
}

Matrix Cholesky::whitener() const {
  Matrix result = lower_;
  LAPACKE_dtrtri_work(LAPACK_COL_MAJOR, 'U', 'N', order_of(result), result.data(),
                      stride_of(result));
  return result;
}

Matrix Cholesky::inverse() const {
  Matrix result = lower_;
  LAPACKE_dpotri_work(LAPACK_COL_MAJOR, 'U', order_of(result), result.data(), stride_of(result));
  return result.selfadjointView<Eigen::Lower>();
}

Matrix Spectrum::with_values(const Vector& replaced) const {
  const Matrix scaled = replaced.asDiagonal() * vectors;
  const Matrix product = vectors.transpose() * scaled;
  return product.selfadjointView<Eigen::Lower>();
}

Spectrum spectrum_of(Matrix symmetric) {
  Vector values = diagonalise('V', symmetric);
  return {std::move(values), symmetric.colwise().reverse()};
}

Spectrum spectrum_of(const Matrix& symmetric, const Cholesky& base) {
  Spectrum spectrum = spectrum_of(base.whiten(base.whiten(symmetric).transpose()));
  spectrum.vectors = spectrum.vectors * base.whitener();
  return spectrum;
}

Vector eigenvalues_of(Matrix symmetric) {
  return diagonalise('N', symmetric);
}

Matrix correlation_of(const Matrix& covariance) {
  const Vector scale = covariance.diagonal().unaryExpr(
      [](double variance) { return variance > 0 ? 1 / std::sqrt(variance) : 0.0; });
  return scale.asDiagonal() * covariance * scale.asDiagonal();
}

Matrix square_root_of(const Matrix& covariance) {
  const Spectrum spectrum = spectrum_of(correlation_of(covariance));
  // The root would magnify eigenvalues that are only rounding from 1e-16 to 1e-8.
  const double rounding = 1e-14 * spectrum.values.cwiseAbs().sum();
  const Vector roots = spectrum.values.unaryExpr(
      [rounding](double value) { return value > rounding ? std::sqrt(value) : 0.0; });
  const Vector deviations = covariance.diagonal().cwiseMax(0).cwiseSqrt();
  return deviations.asDiagonal() * spectrum.with_values(roots);
}

}  // namespace abic
