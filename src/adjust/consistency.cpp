#include "abic/adjust/consistency.h"

#include <cmath>

#include "abic/core/error.h"
#include "abic/core/linalg.h"

namespace abic::adjust {
namespace {

Matrix inverse_among(const Matrix& total, const std::vector<Index>& used) {
  const auto factor = Cholesky::of(total(used, used));
  if (!factor) throw InputError("G M G' + Ve + Vm is not positive definite");
  return factor->inverse();
}

}  // namespace

Matrix stated_total(const covariance::Projection& projection) {
  Matrix total = projection.base();
  if (const auto& stated = projection.responses.method_covariance) total += *stated;
  return total;
}

LeaveOneOut leave_one_out(const Vector& residual, const Matrix& inverse, const Vector& solved) {
  const Vector variance = inverse.diagonal().cwiseInverse();
  return {residual - solved.cwiseProduct(variance), variance};
}

Consistency consistency_of(const Matrix& total, const Vector& residual,
                           const std::vector<Index>& used) {
  const Matrix inverse = inverse_among(total, used);
  const Vector d = residual(used);
  const Vector solved = inverse * d;

  Consistency result;
  result.individual_chi2 = residual.cwiseAbs2().cwiseQuotient(total.diagonal());
  result.diagonal_chi2 = result.chi2_share = Vector::Constant(residual.size(), std::nan(""));
  result.diagonal_chi2(used) = d.cwiseAbs2().cwiseProduct(inverse.diagonal());
  result.chi2_share(used) = d.cwiseProduct(solved);

  LeaveOneOut& left_out = result.left_out;
  left_out = {residual, total.diagonal()};
  if (d.size() < residual.size()) {
    const Matrix with_used = total(Eigen::indexing::all, used);
    left_out.prediction = with_used * solved;
    left_out.variance -= (with_used * inverse).cwiseProduct(with_used).rowwise().sum();
  }
  const LeaveOneOut among_used = leave_one_out(d, inverse, solved);
  left_out.prediction(used) = among_used.prediction;
  left_out.variance(used) = among_used.variance;
  result.delta_chi2 = (residual - left_out.prediction).cwiseAbs2().cwiseQuotient(left_out.variance);
  return result;
}

std::vector<Index> filtered_out(const Matrix& total, const Vector& residual,
                                const std::vector<Index>& used, const Chi2Filter& filter) {
  const Vector d = residual(used);
  Matrix inverse = inverse_among(total, used);
  const Vector first_diagonal = inverse.diagonal();
  std::vector<bool> is_removed(used.size(), false);
  std::vector<Index> removed;
  for (Index left = d.size(); left > 1; --left) {
    const Vector solved = inverse * d;
    if (d.dot(solved) <= filter.limit * static_cast<double>(left)) break;
    const auto score = [&](Index i) {
      if (filter.score == FilterScore::delta_chi2) return solved[i] * solved[i] / inverse(i, i);
      if (filter.score == FilterScore::independent) return d[i] * d[i] / total(used[i], used[i]);
      return d[i] * d[i] *
             (filter.score == FilterScore::diagonal ? first_diagonal[i] : inverse(i, i));
    };
    Index worst = -1;
    for (Index i = 0; i < d.size(); ++i) {
      if (!is_removed[i] && (worst < 0 || score(i) > score(worst))) worst = i;
    }
    is_removed[worst] = true;
    removed.push_back(used[worst]);
    // This leaves the inverse for the others, with zeros in the row and column of the worst.
    const Vector column = inverse.row(worst);
    inverse.noalias() -= (column / column[worst]) * column.transpose();
    inverse.row(worst).setZero();
    inverse.col(worst).setZero();
  }
  return removed;
}

}  // namespace abic::adjust
