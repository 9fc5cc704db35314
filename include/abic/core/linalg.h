// Dense factorisations, through LAPACKE. Symmetric arguments are read from their lower triangle.
#pragma once

#include <optional>
#include <string>

#include "abic/core/matrix.h"

namespace abic {

// matrix = L L', for a positive definite matrix.
class Cholesky {
 public:
  // Nothing if the matrix is not positive definite.
  static std::optional<Cholesky> of(Matrix matrix);

  const Matrix& lower() const { return lower_; }
  double log_determinant() const;
  Matrix solve(const MatrixView& right) const;
  // L⁻¹ right.
  Matrix whiten(const MatrixView& right) const;
  // L⁻¹.
  Matrix whitener() const;
  Matrix inverse() const;

 private:
  explicit Cholesky(Matrix lower) : lower_(std::move(lower)) {}

  Matrix lower_;
};

// Eigenvalues from the largest down, with their unit eigenvectors in the rows of `vectors`.
struct Spectrum {
  Vector values;
  Matrix vectors;

  // The matrix with these eigenvectors and other eigenvalues.
  Matrix with_values(const Vector& replaced) const;
};

Spectrum spectrum_of(Matrix symmetric);
// The solutions of symmetric w = λ base w, with the w in rows and scaled so that w' base w = 1.
Spectrum spectrum_of(const Matrix& symmetric, const Cholesky& base);
Vector eigenvalues_of(Matrix symmetric);

// The covariance scaled to a unit diagonal. A zero variance leaves a zero row and column.
Matrix correlation_of(const Matrix& covariance);

// F with F F' = covariance, which may be singular; negative eigenvalues count as zero. F is a
// continuous function of the covariance, so CPUs that round differently draw the same samples.
Matrix square_root_of(const Matrix& covariance);

// A threaded product rounds differently, and its threads would compete with the ranks.
void use_one_blas_thread();
std::string blas_version();

}  // namespace abic
