#include "covariance/doubt_terms.h"

#include <algorithm>
#include <cmath>

#include "abic/core/random.h"

namespace abic::covariance {
namespace {

// √θ has no derivative at zero, so that is taken at this share of θ's unit.
constexpr double NEARLY_ZERO = 1e-14;

}  // namespace

DoubtTerms::DoubtTerms(const TotalCovariance& total)
    : doubts_(total.model().doubts),
      units_(Vector::Ones(doubts_.size())),
      is_seen_(doubts_.size(), false) {
  const Projection& projection = total.projection();
  const Matrix noise = projection.responses.experiment_covariance.dense();
  const Index r = projection.experiments();
  base_ = factors() > 0 ? noise : projection.base();
  if (factors() > 0) {
    for (const PriorParts::Piece& piece : projection.prior_parts.at(total.model().name).pieces) {
      if (piece.a == factors()) {
        base_ += piece.joint.topLeftCorner(r, r);
      } else {
        matrices_.emplace_back(piece.joint.topLeftCorner(r, r));
        parts_.emplace_back(piece.a, piece.b);
      }
    }
    const Matrix inverse =
        Cholesky::of(base_).value_or(projection.base_factor.cholesky()).inverse();
    for (std::size_t j = 0; j < parts_.size(); ++j) {
      const auto [a, b] = parts_[j];
      const double trace = std::abs(matrices_[j].cwiseProduct(inverse).sum());
      if (a != b || !std::isnormal(trace)) continue;
      units_[a] = 1 / trace;
      is_seen_[a] = true;
    }
  }
  if (doubts_.has_correlation) {
    matrices_.emplace_back(fully_correlated(projection.responses) - noise);
    is_seen_.back() = !matrices_.back().isZero(0);
  }
}

Vector DoubtTerms::weights(const Vector& theta) const {
  const Vector scales = part_scales(doubts_, theta);
  Vector weights(matrices_.size());
  for (Index j = 0; j < std::ssize(parts_); ++j) {
    weights[j] = scales[parts_[j].first] * scales[parts_[j].second];
  }
  if (doubts_.has_correlation) weights.tail(1) = theta.tail(1);
  return weights;
}

Matrix DoubtTerms::jacobian(const Vector& theta) const {
  const Vector scales = part_scales(doubts_, theta.cwiseMax(NEARLY_ZERO * units_));
  Matrix jacobian = Matrix::Zero(std::ssize(matrices_), theta.size());
  for (Index j = 0; j < std::ssize(parts_); ++j) {
    const auto [a, b] = parts_[j];
    jacobian(j, a) += scales[b] / (2 * scales[a]);
    if (b < factors()) jacobian(j, b) += scales[a] / (2 * scales[b]);
  }
  if (doubts_.has_correlation) jacobian.bottomRightCorner(1, 1).setOnes();
  return jacobian;
}

bool DoubtTerms::is_like_a_term(Index k) const {
  const auto is_shared = [k](const std::pair<Index, Index>& pair) {
    return (pair.first == k) != (pair.second == k);
  };
  return k < factors() && std::ranges::none_of(parts_, is_shared);
}

// A factor's minima can lie anywhere from well below its unit to well above it, or near 1. So the
// starts are spread evenly in the logarithm over all that range.
Vector DoubtTerms::start(Index number) const {
  const Vector uniforms = RandomStream{2, Purpose::starts}.uniforms(number, 2 * units_.size());
  Vector theta = Vector::Zero(units_.size());
  theta.head(factors()).setOnes();
  for (Index k = 0; k < theta.size() && number > 0; ++k) {
    if (!is_seen_[k]) continue;
    const double way = uniforms[k];
    if (k == factors()) {
      theta[k] = LARGEST_CORRELATION * std::min(1.0, 1.2 * way);
    } else if (number == 1 || uniforms[theta.size() + k] < 0.2) {
      theta[k] = 0;
    } else {
      const double low = 0.3 * units_[k], high = std::max(100.0, 1e4 * units_[k]);
      theta[k] = low * std::pow(high / low, way);
    }
  }
  return theta;
}

}  // namespace abic::covariance
