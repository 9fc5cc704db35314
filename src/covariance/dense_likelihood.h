#pragma once

#include <span>
#include <vector>

#include "abic/covariance/model.h"

namespace abic::covariance {

// What a scoring step needs at one point, with V = A + Σ x_k B_k and z = V⁻¹d.
struct Score {
  // ln|V| + d'z; not finite if V is not positive definite.
  double objective = 0;
  // The gradient is traces − squares, which are tr(V⁻¹B_k) and z'B_k z.
  Vector traces, squares;
  // z'B_k V⁻¹ B_l z.
  Matrix information;
};

// The likelihood with no structure but that of its terms, which are diagonal or dense.
struct DenseLikelihood {
  Matrix base;
  std::vector<Term> terms;

  Matrix total(const Vector& x) const;
  // Through LAPACK, which is the faster way for large matrices.
  void score(const Vector& residual, const Vector& x, bool with_information, Score& score) const;
  // The same for the first samples of a batch, in SIMD lanes.
  void score_batch(const Matrix& residuals, const Matrix& x, std::span<Score> scores) const;
};

}  // namespace abic::covariance
