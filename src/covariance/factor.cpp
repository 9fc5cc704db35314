#include "abic/covariance/factor.h"

#include <cmath>
#include <stdexcept>

#include "abic/core/interruption.h"
#include "abic/covariance/low_rank.h"

namespace abic::covariance {

Factor::Factor(Cholesky dense)
    : dense_(std::make_shared<Cholesky>(std::move(dense))),
      inverse_triangle_(std::make_shared<std::optional<Matrix>>()) {}

Factor::Factor(LowRankFactor low_rank)
    : low_rank_(std::make_shared<LowRankFactor>(std::move(low_rank))) {}

const Cholesky& Factor::cholesky() const {
  if (!dense_) throw std::logic_error("a low-rank factor has no triangle");
  return *dense_;
}

const Matrix& Factor::inverse_triangle() const {
  const Cholesky& factor = cholesky();
  if (!*inverse_triangle_) *inverse_triangle_ = factor.whitener();
  return **inverse_triangle_;
}

Index Factor::size() const {
  return dense_ ? dense_->lower().rows() : low_rank_->size();
}

double Factor::log_determinant() const {
  return dense_ ? dense_->log_determinant() : low_rank_->log_determinant();
}

Matrix Factor::solve(const MatrixView& right) const {
  return dense_ ? dense_->solve(right) : low_rank_->unwhiten(low_rank_->whiten(right));
}

Matrix Factor::whiten(const MatrixView& right) const {
  return dense_ ? dense_->whiten(right) : low_rank_->whiten(right);
}

Matrix Factor::unwhitened_rows(const MatrixView& rows) const {
  if (dense_) return dense_->unwhitened_rows(rows);
  return low_rank_->unwhiten(rows.transpose()).transpose();
}

Vector Factor::diagonal() const {
  return dense_ ? Vector(dense_->lower().rowwise().squaredNorm()) : low_rank_->diagonal();
}

Vector Factor::inverse_diagonal() const {
  return dense_ ? column_squares(inverse_triangle()) : low_rank_->inverse_diagonal();
}

Matrix Factor::whitener() const {
  if (dense_) return inverse_triangle();
  constexpr Index SLICE = 256;
  Matrix whole(size(), size());
  for (Index first = 0; first < size(); first += SLICE) {
    throw_if_stopped();
    const Index width = std::min(SLICE, size() - first);
    whole.middleCols(first, width) =
        whiten(Matrix::Identity(size(), size()).middleCols(first, width));
  }
  return whole;
}

Matrix Factor::inverse() const {
  return dense_ ? dense_->inverse() : low_rank_->inverse_among(complement({}, size()));
}

Factor Factor::among(const std::vector<Index>& used) const {
  if (std::ssize(used) == size()) return *this;
  if (dense_) return factors_among(*dense_, used).triangle();
  return Factor(low_rank_->among(used));
}

// An unused experiment's row of L splits into what the others predict, and what they leave.
Prediction Factor::given(const std::vector<Index>& used, const Vector& residual) const {
  Prediction predicted{Vector::Zero(size()), Vector::Zero(size())};
  if (std::ssize(used) == size()) return predicted;
  if (low_rank_) return low_rank_->given(used, residual);
  const std::vector<Index> others = complement(used, size());
  const LqFactors factors = factors_among(*dense_, used);
  const LqFactors::Parts parts = factors.split(dense_->lower()(others, Eigen::indexing::all));
  predicted.mean(others) = Vector(parts.along * factors.triangle().whiten(Vector(residual(used))));
  predicted.variance(others) = parts.across.rowwise().squaredNorm();
  return predicted;
}

// With K = V⁻¹, a group misses its prediction by K_gg⁻¹ (K d)_g, whose covariance is K_gg⁻¹.
Prediction Factor::held_out(const std::vector<std::vector<Index>>& groups,
                            const Vector& residual) const {
  const Matrix square_roots = dense_ ? Matrix(inverse_triangle().transpose()) : Matrix();
  // Nothing where a factor of all the other experiments is the cheaper way.
  const auto precision_of = [&](const std::vector<Index>& group) -> std::optional<Cholesky> {
    if (dense_) return LqFactors(square_roots(group, Eigen::indexing::all)).triangle();
    if (std::pow(group.size(), 3) > 4 * low_rank_->operations()) return std::nullopt;
    return Cholesky::of(low_rank_->inverse_among(group));
  };
  const Vector solved = solve(residual);
  Prediction predicted{Vector::Zero(size()), Vector::Zero(size())};
  Vector diagonal;
  for (const std::vector<Index>& group : groups) {
    throw_if_stopped();
    if (const Index i = group.front(); group.size() == 1) {
      if (diagonal.size() == 0) {
        diagonal = dense_ ? Vector(square_roots.rowwise().squaredNorm()) : inverse_diagonal();
      }
      predicted.mean[i] = residual[i] - solved[i] / diagonal[i];
      predicted.variance[i] = 1 / diagonal[i];
      continue;
    }
    if (const std::optional<Cholesky> precision = precision_of(group)) {
      const Vector misses = precision->solve(Vector(solved(group)));
      predicted.mean(group) = Vector(residual(group)) - misses;
      predicted.variance(group) = precision->inverse_diagonal();
    } else {
      const Prediction own = given(complement(group, size()), residual);
      predicted.mean += own.mean;
      predicted.variance += own.variance;
    }
  }
  return predicted;
}

LqFactors factors_among(const Cholesky& covariance, const std::vector<Index>& used) {
  return LqFactors(covariance.lower()(used, Eigen::indexing::all));
}

}  // namespace abic::covariance
