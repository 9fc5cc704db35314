// A model's total covariance Vt(θ) = A + Vm(θ), and the targets' regression on the residual.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "abic/covariance/model.h"
#include "abic/covariance/projection.h"

namespace abic::covariance {

struct Compression;

// With the whitened residual z = W d, the targets' shifts are loadings z.
struct JointFactor {
  Factor total;
  // c'W', which is t by r.
  Matrix loadings;
  // The targets' posterior variances.
  Vector variance;
};

// Vt is summed and factored where that is accurate. Elsewhere it is never formed: with A = L L' and
// Vm = R R', the LQ factorisation of [L R] gives its factor, and has the square root of the error.
class TotalCovariance {
 public:
  // Both must outlive it.
  TotalCovariance(const Projection& projection, const Model& model);

  const Projection& projection() const { return projection_; }
  const Model& model() const { return model_; }

  // Throws InputError if the rounding of Vm's own entries would show in the result. It
  // remembers its last answer, since a fit, its intervals and its χ² all ask for that.
  JointFactor at(const Vector& theta) const;
  // The same without the targets.
  Factor factor_at(const Vector& theta) const;
  // For searches and diagnostics, which need fewer digits: the factor of compression(), if there
  // is one.
  Factor quick_factor_at(const Vector& theta) const;
  // That again, from a plain sum or in a low-rank form. Nothing where rounding or overflow defeats
  // it.
  std::optional<Factor> plain_factor_at(const Vector& theta) const;
  // It is made when it is first asked for, and is null if there is none.
  const Compression* compression() const;

  // [G; g] M [G; g]', with M as the model's factors make it.
  Matrix joint_at(const Vector& theta) const;

  // Whether the sum A + Vm(θ) keeps the digits of both.
  bool can_be_summed(const Vector& theta) const;
  // For each term: by how many EPSILON a unit of its θ can perturb that sum, relatively.
  const Vector& rounding_rates() const { return rounding_rates_; }

  // The factors of [L R], for a model with no doubts.
  LqFactors square_root(const Vector& theta) const;
  // R_k, with B_k = R_k R_k'.
  const Matrix& term_square_root(Index k) const;

 private:
  JointFactor computed_at(const Vector& theta) const;
  JointFactor with_doubts_at(const Vector& theta) const;
  std::optional<Factor> summed_factor(const Vector& theta) const;
  bool is_zero_at(const Vector& theta) const;
  void require_resolved(const Vector& theta, const Factor& total) const;
  // The diagonal of the dense matrices in Vm(θ), whose entries each have their own rounding.
  Vector dense_diagonal(const Vector& theta) const;

  const Projection& projection_;
  const Model& model_;
  Vector rounding_rates_;
  double fixed_rounding_ = 0;
  // Most problems need none, so each is made when it is first asked for.
  mutable std::vector<std::optional<Matrix>> term_square_roots_;
  mutable std::optional<std::pair<Vector, JointFactor>> last_;
  mutable std::optional<std::shared_ptr<const Compression>> compression_;
};

// The same for one known Vm.
JointFactor joint_factor(const Projection& projection, BlockDiagonal method_covariance);

// The eigenvalues and eigenvectors of L⁻¹B L⁻ᵀ, where A = L L'. Even eigenvalues far below the
// largest have their own digits, as a wide prior needs, and those of B's null space are zero.
Spectrum whitened_spectrum(const Term& term, const Cholesky& base_factor);

}  // namespace abic::covariance
