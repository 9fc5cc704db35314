#include "abic/core/linalg.h"

#include <algorithm>
#include <complex>
#include <limits>
#include <numeric>
#include <vector>

#define LAPACK_COMPLEX_CPP
#include <lapacke.h>

#include "abic/core/error.h"
#include "abic/core/interruption.h"

// To LAPACK our row-major lower triangle is a column-major upper one, which saves a transposition.
namespace abic {
namespace {

lapack_int order_of(const Matrix& matrix) {
  return static_cast<lapack_int>(matrix.rows());
}

lapack_int stride_of(const Matrix& matrix) {
  return std::max<lapack_int>(1, order_of(matrix));
}

// A LAPACK call cannot be stopped, so a long one first looks whether it is still wanted.
void throw_if_stopped_before(const Matrix& matrix) {
  constexpr Index LARGE = 100'000;
  if (matrix.size() >= LARGE) throw_if_stopped();
}

void require_success(lapack_int status, const char* sought, const Matrix& matrix) {
  if (status == 0) return;
  throw RunError("LAPACK found no {} for a matrix of order {}", sought, matrix.rows());
}

// BLAS would first copy the whole triangle, which takes a single long column longer than its solve.
template <class Triangle>
void solve_in_place(const Triangle& triangle, Matrix& right) {
  constexpr Index LONG = 160;
  if (right.cols() == 1 && right.rows() > LONG) {
    Eigen::Map<Vector> column(right.data(), right.size());
    triangle.solveInPlace(column);
  } else if (right.size() > 0) {
    triangle.solveInPlace(right);
  }
}

// By halves, since OpenBLAS inverts a triangle of a few hundred rows at half the speed of a solve.
void invert_lower(Eigen::Ref<Matrix> lower) {
  constexpr Index SMALL = 48;
  if (lower.rows() <= SMALL) {
    LAPACKE_dtrtri_work(LAPACK_COL_MAJOR, 'U', 'N', static_cast<lapack_int>(lower.rows()),
                        lower.data(),
                        static_cast<lapack_int>(std::max<Index>(1, lower.outerStride())));
    return;
  }
  const Index half = lower.rows() / 16 * 8, rest = lower.rows() - half;
  auto first = lower.topLeftCorner(half, half), second = lower.bottomRightCorner(rest, rest);
  auto between = lower.bottomLeftCorner(rest, half);
  between = -between;
  first.triangularView<Eigen::Lower>().solveInPlace<Eigen::OnTheRight>(between);
  second.triangularView<Eigen::Lower>().solveInPlace(between);
  invert_lower(first);
  invert_lower(second);
}

// Householder's method spreads the rounding of a large column over the small ones before it (Powell
// and Reid, 1969). Columns within a factor of 1e4 of the largest keep their order, which is empty
// if all do.
std::vector<Index> large_columns_first(const Matrix& matrix) {
  const Vector squares = column_squares(matrix);
  const double least = 1e-8 * squares.lpNorm<Eigen::Infinity>();
  std::vector<Index> order(squares.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(),
                           [&](Index column) { return std::fmin(squares[column], least); });
  return std::ranges::is_sorted(order) ? std::vector<Index>() : order;
}

void reorder_columns(Matrix& matrix, const std::vector<Index>& order) {
  if (order.empty()) return;
  for (auto row : matrix.rowwise()) row = Vector(row.transpose()(order));
}

Vector diagonalise(char job, Matrix& symmetric) {
  throw_if_stopped_before(symmetric);
  Vector values(symmetric.rows());
  require_success(LAPACKE_dsyevd(LAPACK_COL_MAJOR, job, 'U', order_of(symmetric), symmetric.data(),
                                 stride_of(symmetric), values.data()),
                  "eigenvalues", symmetric);
  return values.reverse();
}

// The spectrum of a large correlation matrix without its zeros, if they are at least half of it.
// With a pivoted Cholesky factor F of k columns and F'F = V Λ V', its eigenvectors are F V
// Λ^(−1/2).
std::optional<Spectrum> thin_spectrum_of(const Matrix& correlation) {
  constexpr Index LARGE = 1000;
  // What the factor leaves of each variance. The sum of that counts as rounding in a root.
  constexpr double LEFT = 1e-14;
  const Index size = correlation.rows();
  if (size < LARGE) return std::nullopt;
  Matrix packed = correlation;
  std::vector<lapack_int> pivots(size);
  lapack_int rank = 0;
  LAPACKE_dpstrf(LAPACK_COL_MAJOR, 'U', order_of(packed), packed.data(), stride_of(packed),
                 pivots.data(), &rank, LEFT);
  if (rank == 0 || 2 * rank > size) return std::nullopt;
  Matrix factor = Matrix::Zero(size, rank);
  for (Index i = 0; i < size; ++i) {
    const Index length = std::min<Index>(i + 1, rank);
    factor.row(pivots[i] - 1).head(length) = packed.row(i).head(length);
  }
  // In an indefinite matrix the factor can grow without bound.
  if (!(factor.rowwise().squaredNorm().maxCoeff() < 1 + 1e-6)) return std::nullopt;
  Spectrum spectrum = spectrum_of(factor.transpose() * factor);
  spectrum.vectors = Matrix(spectrum.vectors * factor.transpose()).rowwise().normalized();
  return spectrum;
}

}  // namespace

std::optional<Cholesky> Cholesky::of(Matrix matrix) {
  throw_if_stopped_before(matrix);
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
  solve_in_place(lower_.transpose().triangularView<Eigen::Upper>(), solution);
  return solution;
}

Matrix Cholesky::whiten(const MatrixView& right) const {
  Matrix solution = right;
  solve_in_place(lower_.triangularView<Eigen::Lower>(), solution);
  return solution;
}

Matrix Cholesky::unwhitened_rows(const MatrixView& rows) const {
  Matrix solution = rows.transpose();
  solve_in_place(lower_.transpose().triangularView<Eigen::Upper>(), solution);
  return solution.transpose();
}

Matrix Cholesky::whitener() const {
  Matrix result = lower_;
  invert_lower(result);
  return result;
}

Matrix Cholesky::inverse() const {
  Matrix result = whitener();
  LAPACKE_dlauum_work(LAPACK_COL_MAJOR, 'U', order_of(result), result.data(), stride_of(result));
  mirror_lower(result);
  return result;
}

Vector Cholesky::inverse_diagonal() const {
  return column_squares(whitener());
}

Cholesky Cholesky::times(const Cholesky& other) const {
  return Cholesky(lower_ * other.lower_);
}

// To LAPACK our F is F', so its QR factorisation is our LQ.
LqFactors::LqFactors(Matrix square_root)
    : packed_(std::move(square_root)),
      order_(large_columns_first(packed_)),
      scales_(packed_.rows()) {
  throw_if_stopped_before(packed_);
  reorder_columns(packed_, order_);
  const auto columns = static_cast<lapack_int>(packed_.cols());
  require_success(LAPACKE_dgeqrf(LAPACK_COL_MAJOR, columns, order_of(packed_), packed_.data(),
                                 columns, scales_.data()),
                  "orthogonal factors", packed_);
  signs_ = packed_.diagonal().unaryExpr([](double pivot) { return pivot < 0 ? -1.0 : 1.0; });
}

Cholesky LqFactors::triangle() const {
  Matrix lower = packed_.leftCols(packed_.rows()) * signs_.asDiagonal();
  lower.triangularView<Eigen::StrictlyUpper>().setZero();
  return Cholesky(std::move(lower));
}

LqFactors::Parts LqFactors::split(const MatrixView& rows) const {
  const auto columns = static_cast<lapack_int>(packed_.cols());
  Matrix rotated = Matrix::Zero(rows.rows(), columns);
  rotated.leftCols(rows.cols()) = rows;
  reorder_columns(rotated, order_);
  require_success(
      LAPACKE_dormqr(LAPACK_COL_MAJOR, 'L', 'T', columns, order_of(rotated), order_of(packed_),
                     packed_.data(), columns, scales_.data(), rotated.data(), columns),
      "rotation", packed_);
  return {rotated.leftCols(packed_.rows()) * signs_.asDiagonal(),
          rotated.rightCols(columns - packed_.rows())};
}

Matrix Spectrum::with_values(const Vector& replaced) const {
  const Matrix scaled = replaced.asDiagonal() * vectors;
  Matrix product = vectors.transpose() * scaled;
  mirror_lower(product);
  return product;
}

Spectrum spectrum_of(Matrix symmetric) {
  Vector values = diagonalise('V', symmetric);
  return {std::move(values), symmetric.colwise().reverse()};
}

Spectrum spectrum_from_square_root(Matrix square_root) {
  throw_if_stopped_before(square_root);
  const auto columns = static_cast<lapack_int>(square_root.cols());
  Vector singular_values = Vector::Zero(square_root.rows());
  Matrix left = Matrix::Identity(square_root.rows(), square_root.rows()), right(columns, columns);
  if (columns > 0) {
    // LAPACK sees F', so its left and right vectors are our right and left.
    require_success(LAPACKE_dgesdd(LAPACK_COL_MAJOR, 'A', columns, order_of(square_root),
                                   square_root.data(), columns, singular_values.data(),
                                   right.data(), columns, left.data(), order_of(left)),
                    "singular values", square_root);
  }
  return {singular_values.cwiseAbs2(), left.transpose()};
}

Vector eigenvalues_of(Matrix symmetric) {
  return diagonalise('N', symmetric);
}

void add_lower_product(const MatrixView& left, const MatrixView& right, Matrix& lower) {
  const Index strip = std::max<Index>(64, lower.rows() / 12);
  for (Index first = 0; first < lower.rows(); first += strip) {
    throw_if_stopped();
    const Index below = lower.rows() - first, width = std::min(strip, below);
    lower.block(first, first, below, width).noalias() +=
        left.bottomRows(below) * right.middleRows(first, width).transpose();
  }
}

// In tiles, since a column of a large matrix does not stay in the cache.
void mirror_lower(Matrix& matrix) {
  constexpr Index TILE = 32;
  for (Index first = 0; first < matrix.rows(); first += TILE) {
    const Index last = std::min(first + TILE, matrix.rows());
    for (Index i = 0; i < last; ++i) {
      for (Index j = std::max(first, i + 1); j < last; ++j) matrix(i, j) = matrix(j, i);
    }
  }
}

Vector column_squares(const MatrixView& values) {
  Vector sums = Vector::Zero(values.cols());
  for (const auto& row : values.rowwise()) sums += row.cwiseAbs2().transpose();
  return sums;
}

Matrix correlation_of(const Matrix& covariance) {
  const Vector scale = covariance.diagonal().unaryExpr(
      [](double variance) { return variance > 0 ? 1 / std::sqrt(variance) : 0.0; });
  return scale.asDiagonal() * covariance * scale.asDiagonal();
}

Matrix square_root_of(const Matrix& covariance) {
  Matrix correlation = correlation_of(covariance);
  std::optional<Spectrum> thin = thin_spectrum_of(correlation);
  const Spectrum spectrum = thin ? std::move(*thin) : spectrum_of(std::move(correlation));
  // The root would magnify eigenvalues that are only rounding from 1e-16 to 1e-8.
  const double rounding = 1e-14 * spectrum.values.cwiseAbs().sum();
  const Vector square_roots = spectrum.values.unaryExpr(
      [rounding](double value) { return value > rounding ? std::sqrt(value) : 0.0; });
  const Vector deviations = covariance.diagonal().cwiseMax(0).cwiseSqrt();
  return deviations.asDiagonal() * spectrum.with_values(square_roots);
}

Matrix thin_square_root_of(const Matrix& covariance) {
  const Vector deviations = covariance.diagonal().cwiseMax(0).cwiseSqrt();
  if (covariance.isDiagonal(0)) {
    Matrix square_root = Matrix::Zero(covariance.rows(), (deviations.array() > 0).count());
    for (Index i = 0, column = 0; i < square_root.rows(); ++i) {
      if (deviations[i] > 0) square_root(i, column++) = deviations[i];
    }
    return square_root;
  }
  // Rounding can carry Cholesky's method through a singular matrix, but only with tiny pivots.
  if (const std::optional<Cholesky> factor = Cholesky::of(covariance);
      factor && (factor->lower().diagonal().array() > 1e-3 * deviations.array()).all()) {
    return factor->lower();
  }
  const Spectrum spectrum = spectrum_of(correlation_of(covariance));
  const double rounding = 16 * std::numeric_limits<double>::epsilon() * spectrum.values[0];
  const Index rank = (spectrum.values.array() > rounding).count();
  return deviations.asDiagonal() * spectrum.vectors.topRows(rank).transpose() *
         spectrum.values.head(rank).cwiseSqrt().asDiagonal();
}

}  // namespace abic
