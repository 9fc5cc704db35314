// Where experiments far outnumber parameters, G M G' has a low rank, and Ve and Vm mostly fall into
// small blocks. A total covariance is then V = D + F P⁻¹F', with D block diagonal and F sparse.
// The k columns of F belong to coordinates ξ of the parameters, whose prior precision is P.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "abic/core/block_diagonal.h"
#include "abic/covariance/factor.h"
#include "abic/covariance/problem.h"
#include "abic/covariance/sparse_rows.h"

namespace abic::covariance {

// A set of correlated parameters whose M has an accurate inverse keeps its parameters as its
// coordinates, so that a sparse G stays sparse. Any other set has those of a square root of its M.
struct Coordinates {
  // Nothing if M is zero or indefinite.
  static std::optional<Coordinates> of(const Prior& prior, Index parameters);

  Index size() const { return covariance.rows(); }

  // ΔT = parameters ξ.
  SparseRows parameters;
  // P⁻¹, P and the factor of P.
  Matrix covariance, precision;
  Cholesky precision_factor;
};

// The responses as functions of the coordinates.
struct LowRank {
  std::shared_ptr<const Coordinates> coordinates;
  // F, and the same for the targets.
  SparseRows experiments;
  Matrix targets;
  // A bound on the relative rounding error of all that follows from them.
  double rounding = 0;
};

// With D = L L' and U = L⁻¹F, the coordinates' posterior precision is C = P + U'U. With C = R R'
// and P = S S', the matrix W = (I − U (R + S)⁻ᵀR⁻¹U') L⁻¹ has W'W = V⁻¹ (A. Andrews, AIAA Journal
// 6, 1165, 1968). So W whitens as the inverse of Cholesky's factor does, with no r² numbers.
class LowRankFactor {
 public:
  // The least rows of a block of D, for the products of blocks to be fast.
  static constexpr Index PANEL_ROWS = 32;

  // F may have further columns, for coordinates that are independent and have unit variances.
  // Nothing if D is not positive definite.
  static std::optional<LowRankFactor> of(BlockDiagonal noise, SparseRows loadings,
                                         std::shared_ptr<const Coordinates> coordinates);
  // The rough number of operations that this takes.
  static double operations(const BlockDiagonal& noise, const SparseRows& loadings);
  double operations() const { return operations(noise_, loadings_); }

  // D and F.
  const BlockDiagonal& noise() const { return noise_; }
  const SparseRows& loadings() const { return loadings_; }
  // The coordinates' posterior means, for the residuals in the columns, and their covariance C⁻¹.
  Matrix coordinate_means(const MatrixView& residuals) const;
  const Matrix& coordinate_covariance() const;
  // Residuals that give these means, in so far as the experiments measure the coordinates.
  Matrix residuals_for(const Matrix& means) const;

  // The quantities `rows` ξ are loadings W d, plus errors with the covariance root' root.
  struct Regressed {
    Matrix loadings, root;
  };
  Regressed regression_of(const Matrix& rows) const;

  // W' right, and the rows and columns of V⁻¹ at these positions, which rise.
  Matrix unwhiten(const MatrixView& right) const;
  Matrix inverse_among(const std::vector<Index>& rows) const;

  // The parts of V⁻¹ = D⁻¹ − (D⁻¹F) C⁻¹ (D⁻¹F)'.
  struct InverseParts {
    SparseRows noise_precision, pulls;
  };
  const InverseParts& inverse_parts() const;

  // The factor of V + diag(variances) + the sum of column column'.
  LowRankFactor plus(const Vector& variances, const std::vector<Vector>& columns = {}) const;

  // These are as in Factor.
  Index size() const { return noise_.size(); }
  double log_determinant() const;
  Matrix whiten(const MatrixView& right) const;
  Vector diagonal() const;
  Vector inverse_diagonal() const;
  LowRankFactor among(const std::vector<Index>& used) const;
  Prediction given(const std::vector<Index>& used, const Vector& residual) const;

 private:
  // One block of D: its L, and its rows of U.
  struct Panel {
    Cholesky noise_factor;
    DenseRows whitened;
  };

  // L⁻¹ right, U' right, and sum += U right.
  Matrix whitened_by_noise(const MatrixView& right) const;
  Matrix on_coordinates(const MatrixView& right) const;
  void add_on_experiments(const Matrix& right, Matrix& sum) const;

  BlockDiagonal noise_;
  SparseRows loadings_;
  std::shared_ptr<const Coordinates> coordinates_;
  std::vector<Panel> panels_;
  // R, and R + S.
  Cholesky factor_;
  Matrix sum_of_factors_;
  // A likelihood needs neither, so each is made when it is first asked for.
  mutable std::optional<Matrix> covariance_;
  mutable std::optional<InverseParts> inverse_parts_;
};

}  // namespace abic::covariance
