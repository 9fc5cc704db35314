// The next-to-leading terms of BPIC and PPIC, without forming Σ, T or any sample's Hessian.
//
// Write Σ = S'S with S = U V. The rows l_j of S are independent steps of one standard deviation,
// and G = S J' and S D are the columns of U Q', so nothing below cancels when Σ is ill-conditioned.
// Any contraction with Σ is a sum over the l_j:
//
//     m   = F2_ab Σ_ab = ∑_j F2[l_j, l_j]
//     3 v = 3 T_abc Σ_bc = J'W m + ∑_j (2 F2[l_j, ·]' K l_j - F3[l_j, l_j, ·]' q)
//
// With t = 3 S v we have 3 u = S't, and with e_i = W (y_i - f) the terms are
//
//     B   = t' S D D (a - p) - |S D|²
//     s_i = |G e_i|² / 2N² + ((W m - G't)' e_i - |G|²) / 2N
//
// With several ensembles, s_i takes the points and the N of its own.
#include "abic/average/least_squares.h"

namespace abic::average {
namespace {

// A product of this many factors between 1e-16 and 2 stays in range.
constexpr Index FACTORS_PER_LOGARITHM = 16;

}  // namespace

struct LeastSquares::Skew {
  // m and W m, as rows.
  Matrix m;
  Matrix whitened_m;
  Vector t;
  // Whether every second derivative is zero.
  bool is_flat = true;
};

// `directions` is S, and `basis` is U Q'.
LeastSquares::Skew LeastSquares::skew(const Matrix& directions, const Matrix& basis) {
  const Index count = directions.rows();
  const auto g = basis.leftCols(points_);
  const auto q = pull_.row(0).head(points_);
  // Row j is K l_j.
  Matrix k;
  window_->unwhiten(g, k);

  Skew result;
  result.m.setZero(1, points_);
  Vector sum_over_directions = Vector::Zero(count);
  for (Index j = 0; j < count; ++j) {
    const MatrixView f2 = second_derivatives(directions, j);
    const MatrixView f3 = evaluator_.third_derivatives();
    result.is_flat = result.is_flat && f2.isZero(0);
    for (Index a = 0; a < count; ++a) {
      result.m += directions(j, a) * f2.row(a);
      sum_over_directions[a] += 2 * f2.row(a).dot(k.row(j).head(points_)) - f3.row(a).dot(q);
    }
  }
  window_->whiten(result.m, result.whitened_m);
  result.t = g.lazyProduct(result.whitened_m.leftCols(points_).transpose()) +
             directions.lazyProduct(sum_over_directions);
  return result;
}

Corrections LeastSquares::corrections() {
  const Index count = parameters_.size();
  Matrix basis = factor_.basis();
  if (has_curvature_) basis = hessian_whitener_.lazyProduct(factor_.basis());
  const auto g = basis.leftCols(points_);
  const auto sd = basis.middleCols(points_, model_->k());

  Corrections result;
  result.bpic = -sd.squaredNorm();
  // With p = projectors e_i, s_i is the sum of the squares of p's first k entries over 2N², plus
  // its last entry over 2N, plus a constant.
  Matrix projectors = Matrix::Zero(count + 1, points_);
  bool is_exact = model_->formula.is_linear();
  if (has_curvature_) {
    const Skew terms = skew(hessian_whitener_.lazyProduct(factor_.covariance_factor()), basis);
    if (!terms.t.allFinite()) return {.failure = Failure::not_finite};
    if (rounding_through(terms.m) > MOST_ROUNDING) return {.failure = Failure::ill_conditioned};
    result.bpic -= terms.t.dot(sd.lazyProduct(prior_residuals().head(model_->k())));
    projectors.row(count) = terms.whitened_m.leftCols(points_) - terms.t.transpose().lazyProduct(g);
    is_exact = terms.is_flat;
  }
  if (!is_exact && std::abs(result.bpic) >= prior_chi2()) result.bpic = 0;
  if (window_->samples() == 0) return result;

  projectors.topRows(count) = g;
  result.ppic = -2 * sum_over_samples(projectors);
  if (!std::isfinite(result.ppic)) result.failure = Failure::not_finite;
  return result;
}

// The sum of log(1 + s_i) over the samples with |s_i| < 1. Whitening the projectors in place of the
// samples makes this one product, (k + 1) × d by d × N.
double LeastSquares::sum_over_samples(Matrix& projectors) {
  const Index count = projectors.rows() - 1;
  // For each ensemble, the constant in s_i, and what r adds to each projection: e_i is the sample's
  // whitened deviation from the mean, plus r.
  Matrix shifts = Matrix::Zero(std::ssize(window_->parts()), count + 1);
  for (Index which = 0; which < shifts.rows(); ++which) {
    const WindowPart& part = window_->parts()[which];
    const auto samples = static_cast<double>(part.samples);
    for (const Index point : part.among(points_)) {
      auto column = projectors.col(point);
      shifts(which, count) -= column.head(count).squaredNorm() / (2 * samples);
      column.head(count) *= 1 / (std::sqrt(2.0) * samples);
      column[count] /= 2 * samples;
      shifts.row(which) += residuals_[point] * column.transpose();
    }
  }
  Matrix unwhitened;
  window_->unwhiten(projectors, unwhitened);
  double sum = 0;
  for (Index which = 0; which < shifts.rows(); ++which) {
    const WindowPart& part = window_->parts()[which];
    if (part.among(points_).size() == 0) continue;
    window_->project_samples(unwhitened.leftCols(points_), part, projections_);
    auto s = projections_.row(count).array();
    s += shifts(which, count);
    for (Index a = 0; a < count; ++a)
      s += (projections_.row(a).array() + shifts(which, a)).square();
    for (Index first = 0; first < part.samples; first += FACTORS_PER_LOGARITHM) {
      double product = 1;
      for (Index i = first; i < std::min(part.samples, first + FACTORS_PER_LOGARITHM); ++i) {
        product *= std::abs(s[i]) >= 1 ? 1 : 1 + s[i];
      }
      sum += std::log(product);
    }
  }
  return sum;
}

}  // namespace abic::average
