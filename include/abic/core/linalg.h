// Dense factorisations, through LAPACKE. Symmetric arguments are read from their lower triangle.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "abic/core/matrix.h"

namespace abic {

// matrix = L L', for a positive definite matrix.
class Cholesky {
 public:
  // Nothing if the matrix is not positive definite.
  static std::optional<Cholesky> of(Matrix matrix);
  // The factor of a matrix with no rows.
  Cholesky() = default;

  const Matrix& lower() const { return lower_; }
  double log_determinant() const;
  Matrix solve(const MatrixView& right) const;
  // L⁻¹ right.
  Matrix whiten(const MatrixView& right) const;
  // rows L⁻¹: what rows that act on whitened vectors are for the vectors themselves.
  Matrix unwhitened_rows(const MatrixView& rows) const;
  // L⁻¹.
  Matrix whitener() const;
  Matrix inverse() const;
  Vector inverse_diagonal() const;
  // The factor whose L is this one's times the other's.
  Cholesky times(const Cholesky& other) const;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(lower_);
  }

 private:
  friend class LqFactors;
  explicit Cholesky(Matrix lower) : lower_(std::move(lower)) {}

  Matrix lower_;
};

// F = [L 0] Q, with Q orthogonal, for an F with at least as many columns as rows. It gives the
// Cholesky factor of F F' without forming that product, which would square the rounding error.
class LqFactors {
 public:
  explicit LqFactors(Matrix square_root);

  // L, with a positive diagonal.
  Cholesky triangle() const;

  // rows Q' = [along across]: the coordinates of each row within F's row space, and outside it.
  struct Parts {
    Matrix along, across;
  };
  // Rows shorter than F's count as ending in zeros.
  Parts split(const MatrixView& rows) const;

 private:
  // L up to the signs of its columns, and Householder's vectors, as LAPACK packs them.
  Matrix packed_;
  // The order in which it takes F's columns, or nothing for their own.
  std::vector<Index> order_;
  Vector scales_, signs_;
};

// Eigenvalues from the largest down, with their unit eigenvectors in the rows of `vectors`.
struct Spectrum {
  Vector values;
  Matrix vectors;

  // The matrix with these eigenvectors and other eigenvalues.
  Matrix with_values(const Vector& replaced) const;
};

Spectrum spectrum_of(Matrix symmetric);
// The spectrum of F F', from F's singular values. Small eigenvalues keep twice the digits that way.
// F has no more columns than rows.
Spectrum spectrum_from_square_root(Matrix square_root);
Vector eigenvalues_of(Matrix symmetric);

// Adds left right' to the lower triangle, for little more than half the work. What lies above the
// diagonal is then of no use, until mirror_lower() makes the matrix symmetric.
void add_lower_product(const MatrixView& left, const MatrixView& right, Matrix& lower);
void mirror_lower(Matrix& matrix);

// The sum of squares in each column, at the speed of reading by rows.
Vector column_squares(const MatrixView& values);

// The covariance scaled to a unit diagonal. A zero variance leaves a zero row and column.
Matrix correlation_of(const Matrix& covariance);

// F with F F' = covariance, which may be singular; negative eigenvalues count as zero. F is a
// continuous function of the covariance, so CPUs that round differently draw the same samples.
Matrix square_root_of(const Matrix& covariance);
// Another such F, with only as many columns as the covariance's numerical rank.
Matrix thin_square_root_of(const Matrix& covariance);

}  // namespace abic
