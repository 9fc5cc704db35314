// The likelihood of any terms, with its gradient and an estimate of its Hessian. For
// V = A + Σ x_k B_k and z = V⁻¹d, the objective is ln|V| + d'z. Since dV⁻¹ = −V⁻¹ dV V⁻¹,
//   gradient_k = tr(V⁻¹B_k) − z'B_k z
//   Hessian_kl = 2 z'B_k V⁻¹B_l z − tr(V⁻¹B_k V⁻¹B_l)
// The last trace would cost r³ for each term, but it is the mean of z'B_k V⁻¹B_l z. So that product
// alone stands for the Hessian: the "average information" of restricted maximum likelihood.
#pragma once

#include <span>
#include <vector>

#include "abic/covariance/total_covariance.h"

namespace abic::covariance {

// What a scoring step needs at one point.
struct Score {
  // ln|V| + d'z; not finite if V is not positive definite.
  double objective = 0;
  // The gradient is traces − squares, which are tr(V⁻¹B_k) and z'B_k z.
  Vector traces, squares;
  // z'B_k V⁻¹ B_l z.
  Matrix information;
  // The objective's rounding error, where that is more than a plain sum's.
  double rounding = 0;
  // tr(V⁻¹B_k V⁻¹B_l), where it is cheap, and else empty. With it the steps are Newton's.
  Matrix expected_information = {};
};

// The likelihood with no structure but that of its terms, which are diagonal or dense.
struct DenseLikelihood {
  Matrix base;
  std::vector<Term> terms;

  Matrix total(const Vector& x) const;
  // The score of one sample through LAPACK, which is the faster way for large matrices.
  void score(const Vector& residual, const Vector& x, bool with_information, Score& score) const;
  // The same for the first samples of a batch, in SIMD lanes.
  void score_batch(const Matrix& residuals, const Matrix& x, std::span<Score> scores) const;
};

// The score from the square-root form, for a V that cannot be summed. Its terms are units_k B_k.
Score square_root_score(const TotalCovariance& total, const Vector& units, const Vector& residual,
                        const Vector& x);

}  // namespace abic::covariance
