#include "abic/adjust/consistency.h"

#include <algorithm>
#include <cmath>

#include "abic/core/interruption.h"
#include "abic/core/progress.h"
#include "abic/covariance/total_covariance.h"

namespace abic::adjust {
namespace {

using covariance::Factor;

// The diagonal of W = V⁻¹, W d and χ² = d'W d for a shrinking set of experiments.
class ShrinkingFit {
 public:
  ShrinkingFit(const Factor& total, const Vector& residual, std::vector<Index> used)
      : total_(total), residual_(residual), left_(std::move(used)) {
    refit();
  }

  const std::vector<Index>& left() const { return left_; }
  double chi2() const { return chi2_; }
  // These take an experiment's position among all.
  double precision(Index i) const { return precision_[i]; }
  double solved(Index i) const { return solved_[i]; }

  // The others' inverse is a Schur complement of W. That cancels where
  // the experiment was a huge outlier, or the last to tie down a wide prior; then all is refitted.
  void remove(Index i) {
    constexpr double LEAST_SHARE_LEFT = 1e-4;
    const Vector column = column_of_inverse(i);
    const double step = solved_[i] / column[i];
    chi2_ -= step * solved_[i];
    solved_ -= step * column;
    precision_ -= downdates_.emplace_back(column / std::sqrt(column[i])).cwiseAbs2();
    std::erase(left_, i);
    bool has_cancelled = chi2_ < LEAST_SHARE_LEFT * refitted_chi2_;
    for (const Index j : left_) {
      has_cancelled = has_cancelled || precision(j) < LEAST_SHARE_LEFT * refitted_precision_[j];
    }
    if (has_cancelled) refit();
  }

 private:
  void refit() {
    refitted_ = left_;
    factor_ = total_.among(left_);
    downdates_.clear();
    const Vector residual = residual_(left_);
    precision_.setZero(residual_.size());
    precision_(left_) = factor_.inverse_diagonal();
    solved_.setZero(residual_.size());
    solved_(left_) = factor_.solve(residual);
    chi2_ = factor_.whiten(residual).squaredNorm();
    refitted_chi2_ = chi2_;
    refitted_precision_ = precision_;
  }

  Vector column_of_inverse(Index i) const {
    Vector column = Vector::Unit(residual_.size(), i);
    column(refitted_) = factor_.solve(Vector(column(refitted_)));
    for (const Vector& downdate : downdates_) column -= downdate[i] * downdate;
    return column;
  }

  const Factor& total_;
  const Vector& residual_;
  std::vector<Index> left_, refitted_;
  // W is the inverse for the experiments at the last refit, less u u' for each u of the downdates.
  Factor factor_;
  std::vector<Vector> downdates_;
  Vector precision_, solved_, refitted_precision_;
  double chi2_ = 0, refitted_chi2_ = 0;
};

}  // namespace

Factor stated_total(const covariance::Projection& projection) {
  const covariance::Responses& responses = projection.responses;
  if (!responses.method_covariance) return projection.base_factor;
  return covariance::joint_factor(projection, *responses.method_covariance).total;
}

LeaveOneOut leave_one_out(const Vector& residual, const Vector& precision, const Vector& solved) {
  const Vector variance = precision.cwiseInverse();
  return {residual - solved.cwiseProduct(variance), variance};
}

Consistency consistency_of(const Factor& total, const Vector& residual,
                           const std::vector<Index>& used) {
  const Vector d = residual(used);
  Consistency result;
  covariance::Prediction unused = total.given(used, residual);
  LeaveOneOut& left_out = result.left_out;
  left_out = {std::move(unused.mean), std::move(unused.variance)};
  const Factor factor = total.among(used);
  const Vector precision = factor.inverse_diagonal();
  const Vector solved = factor.solve(d);
  const LeaveOneOut among_used = leave_one_out(d, precision, solved);
  left_out.prediction(used) = among_used.prediction;
  left_out.variance(used) = among_used.variance;

  result.individual_chi2 = residual.cwiseAbs2().cwiseQuotient(total.diagonal());
  result.delta_chi2 = (residual - left_out.prediction).cwiseAbs2().cwiseQuotient(left_out.variance);
  result.diagonal_chi2 = result.chi2_share = Vector::Constant(residual.size(), std::nan(""));
  result.diagonal_chi2(used) = d.cwiseAbs2().cwiseProduct(precision);
  result.chi2_share(used) = d.cwiseProduct(solved);
  return result;
}

std::vector<Index> filtered_out(const Factor& total, const Vector& residual,
                                const std::vector<Index>& used, const Chi2Filter& filter) {
  ShrinkingFit fit(total, residual, used);
  // The two scores that do not change as experiments are removed.
  Vector fixed_scores = residual.cwiseAbs2();
  if (filter.score == FilterScore::independent) {
    fixed_scores.array() /= total.diagonal().array();
  } else {
    for (const Index i : used) fixed_scores[i] *= fit.precision(i);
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
  Stage stage({.unit = "experiments filtered", .total = std::ssize(used), .may_end_sooner = true});
  while (fit.left().size() > 1 &&
         fit.chi2() > filter.limit * static_cast<double>(fit.left().size())) {
    throw_if_stopped();
    stage.reach(std::ssize(removed));
    removed.push_back(std::ranges::max(fit.left(), {}, score));
    fit.remove(removed.back());
  }
  return removed;
}

}  // namespace abic::adjust
