// The effects' precision Z'S⁻¹Z, and what their values x leave of the pull: Z'S⁻¹(d − Z x).
#pragma once

#include <optional>
#include <vector>

#include "abic/covariance/low_rank.h"
#include "abic/robust/terms.h"

namespace abic::robust {

// In the low-rank form all offsets are one block, whose sweep costs the cube of their number.
inline constexpr Index MOST_LOW_RANK_OFFSETS = 400;

// It is dense, unless S is in the low-rank form and the offsets are few. Then S⁻¹ = D⁻¹ − (D⁻¹F)
// C⁻¹ (D⁻¹F)', and a remainder of the pull keeps the second part apart, as k coordinates after its
// entries.
class EffectPrecision {
 public:
  EffectPrecision(const Terms& terms, const covariance::Factor& stated);

  bool is_dense() const { return !low_rank_; }
  const Matrix& dense() const { return dense_; }
  Index effects() const { return is_dense() ? dense_.rows() : low_rank_->local.rows(); }
  // The numbers that a change of one effect's value reads.
  Index row_length() const { return is_dense() ? effects() : 2 * low_rank_->response.cols(); }
  Matrix among(const std::vector<Index>& effects) const;

  Vector remainder(const Vector& pull, const Vector& values) const;
  // Follows a change of one effect's value.
  void move(Index effect, double change, Vector& remainder) const;
  Vector pull_on(const std::vector<Index>& effects, const Vector& remainder) const;

 private:
  // The precision is local − reach response'.
  struct LowRank {
    covariance::SparseRows local, reach;
    Matrix response;
  };

  Matrix dense_;
  std::optional<LowRank> low_rank_;
};

}  // namespace abic::robust
