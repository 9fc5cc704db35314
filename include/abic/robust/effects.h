// What the residual says of some effects x, and their posterior once their variances are known.
//
// With S = G M G' + Ve + the stated Vm, the log-likelihood of x is pull'x − x' precision x / 2,
// where precision = Z'S⁻¹Z and pull = Z'S⁻¹d. Neither S nor Vt appears, so a wide prior cancels
// nothing.
#pragma once

#include <span>
#include <vector>

#include "abic/core/linalg.h"

namespace abic::robust {

// The effects' normal posterior. Its cost is the cube of the number whose variance is not zero.
class EffectPosterior {
 public:
  // Throws InputError if the variances are so large that rounding decides it.
  EffectPosterior(const Matrix& precision, const Vector& pull, const Vector& variances);

  Index active() const { return std::ssize(active_); }
  const std::vector<Index>& active_effects() const { return active_; }
  // The log of the residual's likelihood, over that with no effects.
  double log_evidence() const;
  Vector mean() const;
  // It takes a normal number for each active effect.
  Vector draw(const Vector& normals) const;
  // The variance of each of `rows` x.
  Vector variances_of(const Matrix& rows) const;
  void add_covariance(double weight, Matrix& sum) const;

  // What integrating these effects out does to some others, which have no variance here.
  struct Coupling {
    // To be taken from the others' precision and pull.
    Matrix precision;
    Vector pull;
    // How far a unit of each other effect lowers the mean of each active one.
    Matrix response;
  };
  // `rows` are the others' rows of the precision.
  Coupling coupling_to(const Matrix& rows) const;

 private:
  // L⁻¹D times the active columns of `rows`, transposed.
  Matrix whitened(const Matrix& rows) const;
  Vector unwhitened(Vector rest) const;

  Index effects_;
  std::vector<Index> active_;
  // D, the active effects' prior sds; the factor L of I + D precision D; and L⁻¹D pull.
  Vector sds_;
  Cholesky factor_;
  Vector whitened_pull_;
};

// The precision and pull of a few effects with those effects integrated out: Z'Vt⁻¹Z and Z'Vt⁻¹d.
// A change of one variance is a rank-one update, and the evidence for it needs only that effect's
// entries.
class IntegratedEffects {
 public:
  void reset(const Matrix& precision, const Vector& pull, const Vector& variances);

  double precision(Index i, Index j) const { return rows_(i, j); }
  double pull(Index j) const { return rows_(rows_.rows() - 1, j); }

  void add_variance(Index effect, double change);
  // How the log evidence would rise if the variance of each of these effects changed so. It is
  // NaN or infinite where rounding hides it.
  double log_gain(std::span<const Index> effects, double change);

 private:
  // The precision, and the pull as a last row. Rows are padded to whole vectors.
  Matrix rows_;
  Matrix scratch_;
};

// The rise of the log evidence if an effect with this precision and pull gets more variance.
double log_gain_of(double precision, double pull, double change);

}  // namespace abic::robust
