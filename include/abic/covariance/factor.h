// A total covariance V of the experiments, factored in one of two forms: Cholesky's, or that of
// low_rank.h. Each has a whitener W, with W'W = V⁻¹. Copies share their numbers.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "abic/core/linalg.h"

namespace abic::covariance {

class LowRankFactor;

// The normal distributions of some experiments' residuals, given those of others.
struct Prediction {
  Vector mean, variance;
};

class Factor {
 public:
  Factor() : Factor(Cholesky()) {}
  Factor(Cholesky dense);
  explicit Factor(LowRankFactor low_rank);

  // Null in the dense form.
  const LowRankFactor* low_rank() const { return low_rank_.get(); }
  // Only in the dense form, which a study and every wide prior have. There W = L⁻¹.
  const Cholesky& cholesky() const;
  operator const Cholesky&() const { return cholesky(); }
  const Matrix& lower() const { return cholesky().lower(); }
  // L⁻¹. It is made once, when it or the diagonal of V⁻¹ is first asked for.
  const Matrix& inverse_triangle() const;

  Index size() const;
  double log_determinant() const;
  // V⁻¹ right, W right, and rows W.
  Matrix solve(const MatrixView& right) const;
  Matrix whiten(const MatrixView& right) const;
  Matrix unwhitened_rows(const MatrixView& rows) const;
  // The diagonals of V and of V⁻¹.
  Vector diagonal() const;
  Vector inverse_diagonal() const;
  // W and V⁻¹, which take r² numbers in either form.
  Matrix whitener() const;
  Matrix inverse() const;

  // Positions of experiments rise in all that follows.
  // The factor of the covariance of only these experiments.
  Factor among(const std::vector<Index>& used) const;
  // The experiments that are not in `used`, predicted from those that are. Those get zeros.
  Prediction given(const std::vector<Index>& used, const Vector& residual) const;
  // Each group, predicted from all other experiments. Those in no group get zeros.
  Prediction held_out(const std::vector<std::vector<Index>>& groups, const Vector& residual) const;

  template <class Archive>
  void save(Archive& archive) const {
    archive(cholesky());
  }
  template <class Archive>
  void load(Archive& archive) {
    Cholesky dense;
    archive(dense);
    *this = std::move(dense);
  }

 private:
  std::shared_ptr<const Cholesky> dense_;
  std::shared_ptr<std::optional<Matrix>> inverse_triangle_;
  std::shared_ptr<const LowRankFactor> low_rank_;
};

// The factors of some rows of L. Their triangle is the factor of those experiments' covariance.
LqFactors factors_among(const Cholesky& covariance, const std::vector<Index>& used);

}  // namespace abic::covariance
