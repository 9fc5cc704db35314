#include "abic/adjust/consistency.h"

#include <algorithm>
#include <cmath>

#include "abic/core/interruption.h"
#include "abic/covariance/total_covariance.h"

namespace abic::adjust {
namespace {

// W = V⁻¹, W d and χ² = d'W d for a shrinking set of experiments.
class ShrinkingFit {
 public:
  ShrinkingFit(const Cholesky& total, const Vector& residual, std::vector<Index> used)
      : total_(total), residual_(residual), left_(std::move(used)) {
    refit();
  }

  const std::vector<Index>& left() const { return left_; }
  double chi2() const { return chi2_; }
  // These take an experiment's position among all.
  double precision(Index i) const { return inverse_(i, i); }
  double solved(Index i) const { return solved_[i]; }

  // The others' inverse is a Schur complement of W, which takes r² operations. That cancels where
  // the experiment was a huge outlier, or the last to tie down a wide prior; then all is refitted.
  void remove(Index i) {
    constexpr double LEAST_SHARE_LEFT = 1e-4;
    const Vector column = inverse_.row(i);
    const double step = solved_[i] / column[i];
    chi2_ -= step * solved_[i];
    solved_ -= step * column;
    inverse_.noalias() -= (column / column[i]) * column.transpose();
    std::erase(left_, i);
    bool has_cancelled = chi2_ < LEAST_SHARE_LEFT * refitted_chi2_;
    for (const Index j : left_) {
      has_cancelled = has_cancelled || precision(j) < LEAST_SHARE_LEFT * refitted_precision_[j];
    }
    if (has_cancelled) refit();
  }

 private:
  void refit() {
    const Cholesky factor = covariance::factors_among(total_, left_).triangle();
    const Vector residual = residual_(left_);
    inverse_.setZero(residual_.size(), residual_.size());
    inverse_(left_, left_) = factor.inverse();
    solved_.setZero(residual_.size());
    solved_(left_) = factor.solve(residual);
    chi2_ = factor.whiten(residual).squaredNorm();
    refitted_chi2_ = chi2_;
    refitted_precision_ = inverse_.diagonal();
  }

  const Cholesky& total_;
  const Vector& residual_;
  std::vector<Index> left_;
  Matrix inverse_;
  Vector solved_, refitted_precision_;
  double chi2_ = 0, refitted_chi2_ = 0;
};

}  // namespace

Cholesky stated_total(const covariance::Projection& projection) {
  const covariance::Responses& responses = projection.responses;
  if (!responses.method_covariance) return projection.base_factor;
  return covariance::joint_factor(projection, *responses.method_covariance).total;
}

LeaveOneOut leave_one_out(const Vector& residual, const Vector& precision, const Vector& solved) {
  const Vector variance = precision.cwiseInverse();
  return {residual - solved.cwiseProduct(variance), variance};
}

Consistency consistency_of(const Cholesky& total, const Vector& residual,
                           const std::vector<Index>& used) {
  const Vector d = residual(used);
  Consistency result;
  LeaveOneOut& left_out = result.left_out;
  left_out = {Vector(residual.size()), Vector(residual.size())};
  Cholesky factor = total;
  if (d.size() < residual.size()) {
    // An unused experiment's row of L splits into what the others predict, and what they leave.
    const LqFactors factors = covariance::factors_among(total, used);
    const LqFactors::Parts parts = factors.split(total.lower());
    factor = factors.triangle();
    left_out.prediction = parts.along * factor.whiten(d);
    left_out.variance = parts.across.rowwise().squaredNorm();
  }
  const Vector precision = factor.inverse_diagonal();
  const Vector solved = factor.solve(d);
  const LeaveOneOut among_used = leave_one_out(d, precision, solved);
  left_out.prediction(used) = among_used.prediction;
  left_out.variance(used) = among_used.variance;

  result.individual_chi2 =
      residual.cwiseAbs2().cwiseQuotient(total.lower().rowwise().squaredNorm());
  result.delta_chi2 = (residual - left_out.prediction).cwiseAbs2().cwiseQuotient(left_out.variance);
  result.diagonal_chi2 = result.chi2_share = Vector::Constant(residual.size(), std::nan(""));
  result.diagonal_chi2(used) = d.cwiseAbs2().cwiseProduct(precision);
  result.chi2_share(used) = d.cwiseProduct(solved);
  return result;
}

std::vector<Index> filtered_out(const Cholesky& total, const Vector& residual,
                                const std::vector<Index>& used, const Chi2Filter& filter) {
  ShrinkingFit fit(total, residual, used);
  // The two scores that do not change as experiments are removed.
  Vector fixed_scores = residual.cwiseAbs2();
  for (const Index i : used) {
    const bool is_independent = filter.score == FilterScore::independent;
    fixed_scores[i] *= is_independent ? 1 / total.lower().row(i).squaredNorm() : fit.precision(i);
  }
  const auto score = [&](Index i) {
    if (filter.score == FilterScore::delta_chi2) {
      return fit.solved(i) * fit.solved(i) / fit.precision(i);
    }
    if (filter.score == FilterScore::iterated_diagonal) {
      return residual[i] * residual[i] * fit.precision(i);
    }
    return fixed_scores[i];
  };
  std::vector<Index> removed;
  while (fit.left().size() > 1 &&
         fit.chi2() > filter.limit * static_cast<double>(fit.left().size())) {
    throw_if_stopped();
    removed.push_back(std::ranges::max(fit.left(), {}, score));
    fit.remove(removed.back());
  }
  return removed;
}

}  // namespace abic::adjust
