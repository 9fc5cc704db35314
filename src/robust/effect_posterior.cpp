#include <cmath>

#include "abic/core/error.h"
#include "abic/robust/effects.h"

namespace abic::robust {

EffectPosterior::EffectPosterior(const Matrix& precision, const Vector& pull,
                                 const Vector& variances)
    : effects_(pull.size()) {
  active_.reserve(effects_);
  for (Index j = 0; j < effects_; ++j) {
    if (variances[j] > 0) active_.push_back(j);
  }
  sds_ = variances(active_).cwiseSqrt();
  Matrix total(active(), active());
  for (Index i = 0; i < active(); ++i) {
    const double* row = &precision(active_[i], 0);
    for (Index j = 0; j <= i; ++j) total(i, j) = sds_[i] * sds_[j] * row[active_[j]];
    total(i, i) += 1;
  }
  std::optional<Cholesky> factor = Cholesky::of(std::move(total));
  if (!factor) {
    throw InputError(
        "the robust model's errors are so far above the most precise experiment's that rounding "
        "hides them; check the units, or list models without it");
  }
  factor_ = std::move(*factor);
  whitened_pull_ = sds_.cwiseProduct(pull(active_));
  for (Index i = 0; i < active(); ++i) {
    const auto row = factor_.lower().row(i);
    whitened_pull_[i] = (whitened_pull_[i] - row.head(i).dot(whitened_pull_.head(i))) / row[i];
  }
}

double EffectPosterior::log_evidence() const {
  return (whitened_pull_.squaredNorm() - factor_.log_determinant()) / 2;
}

// D L⁻ᵀ rest. At a few dozen effects a call of BLAS costs more than this whole loop.
Vector EffectPosterior::unwhitened(Vector rest) const {
  Vector all = Vector::Zero(effects_);
  for (Index i = active() - 1; i >= 0; --i) {
    const auto row = factor_.lower().row(i);
    const double solved = rest[i] / row[i];
    rest.head(i) -= solved * row.head(i).transpose();
    all[active_[i]] = sds_[i] * solved;
  }
  return all;
}

Vector EffectPosterior::mean() const {
  return unwhitened(whitened_pull_);
}

Vector EffectPosterior::draw(const Vector& normals) const {
  return unwhitened(whitened_pull_ + normals);
}

Matrix EffectPosterior::whitened(const Matrix& rows) const {
  const Matrix scaled = rows(Eigen::indexing::all, active_) * sds_.asDiagonal();
  return factor_.whiten(scaled.transpose());
}

Vector EffectPosterior::variances_of(const Matrix& rows) const {
  return whitened(rows).colwise().squaredNorm();
}

EffectPosterior::Coupling EffectPosterior::coupling_to(const Matrix& rows) const {
  const Index others = rows.rows();
  if (active() == 0) return {Matrix::Zero(others, others), Vector::Zero(others), Matrix(0, others)};
  const Matrix half = whitened(rows).transpose();
  return {half * half.transpose(), half * whitened_pull_,
          sds_.asDiagonal() * factor_.unwhitened_rows(half).transpose()};
}

void EffectPosterior::add_covariance(double weight, Matrix& sum) const {
  const Matrix inverse = factor_.inverse();
  for (Index i = 0; i < active(); ++i) {
    double* row = &sum(active_[i], 0);
    const double scale = weight * sds_[i];
    for (Index j = 0; j < active(); ++j) row[active_[j]] += scale * sds_[j] * inverse(i, j);
  }
}

}  // namespace abic::robust
