// The next-to-leading terms of BPIC and PPIC, without forming T or any sample's Hessian.
#include "abic/average/least_squares.h"

namespace abic::average {
namespace {

// A product of this many factors between 1e-16 and 2 stays in range.
constexpr Index FACTORS_PER_LOGARITHM = 16;

}  // namespace

Corrections LeastSquares::corrections() {
  const std::vector<std::pair<int, int>>& pairs = model_->formula.pairs();
  const Matrix& curvatures = *curvatures_;
  const Index count = parameters_.size();
  const Matrix sigma = sigma_root_.transpose().lazyProduct(sigma_root_);
  const bool is_linear = curvatures.isZero(0);

  // m, W m and u vanish with the second and third derivatives.
  Matrix whitened_m = Matrix::Zero(1, points_);
  Vector u = Vector::Zero(count);
  if (!pairs.empty()) {
    Vector coefficients(pairs.size());
    for (Index i = 0; i < coefficients.size(); ++i) {
      const auto [a, b] = pairs[i];
      coefficients[i] = (a == b ? 1 : 2) * sigma(a, b);
    }
    window_->whiten(Matrix(coefficients.transpose().lazyProduct(curvatures)), whitened_m);
    Matrix k_sigma;
    window_->unwhiten(Matrix(sigma.lazyProduct(jacobian())), k_sigma);
    Vector v = jacobian().lazyProduct(whitened_m.row(0).head(points_).transpose()) -
               evaluator_.curvature_slopes(coefficients)
                   .lazyProduct(pull_.row(0).head(points_).transpose());
    for (Index i = 0; i < coefficients.size(); ++i) {
      const auto [a, b] = pairs[i];
      v[a] += 2 * curvatures.row(i).dot(k_sigma.row(b).head(points_));
      if (a != b) v[b] += 2 * curvatures.row(i).dot(k_sigma.row(a).head(points_));
    }
    u = sigma.lazyProduct(v) / 3;
  }

  Corrections result = {0, NAN};
  result.bpic = 3 * precisions_.cwiseProduct(parameters_ - model_->prior_means).dot(u) -
                precisions_.dot(sigma.diagonal());
  if (!is_linear && std::abs(result.bpic) >= prior_chi2()) result.bpic = 0;
  if (window_->samples() == 0) return result;

  // With p = directions W e_i, s_i is the sum of the squares of p's first k entries, plus its last
  // entry, plus a constant.
  const auto samples = static_cast<double>(window_->samples());
  Matrix directions(count + 1, points_);
  directions.topRows(count) = sigma_root_.lazyProduct(jacobian()) / (std::sqrt(2.0) * samples);
  directions.row(count) =
      (whitened_m.leftCols(points_) - 3 * u.transpose().lazyProduct(jacobian())) / (2 * samples);
  result.ppic = -2 * sum_over_samples(directions, -normal_.cwiseProduct(sigma).sum() / samples / 2);
  return result;
}

// The sum of log(1 + s_i) over the samples with |s_i| < 1.
double LeastSquares::sum_over_samples(const Matrix& directions, double offset) {
  const Index count = directions.rows() - 1, samples = window_->samples();
  Matrix unwhitened;
  window_->unwhiten(directions, unwhitened);
  window_->project_samples(unwhitened.leftCols(points_), projections_);
  // e_i is the sample's deviation from the mean, plus the misfit.
  auto s = projections_.row(count).array();
  s += offset + directions.row(count).dot(residuals());
  for (Index a = 0; a < count; ++a) {
    s += (projections_.row(a).array() + directions.row(a).dot(residuals())).square();
  }
  double sum = 0;
  for (Index first = 0; first < samples; first += FACTORS_PER_LOGARITHM) {
    double product = 1;
    for (Index i = first; i < std::min(samples, first + FACTORS_PER_LOGARITHM); ++i) {
      product *= std::abs(s[i]) >= 1 ? 1 : 1 + s[i];
    }
    sum += std::log(product);
  }
  return sum;
}

}  // namespace abic::average
