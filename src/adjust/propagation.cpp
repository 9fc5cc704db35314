#include "abic/adjust/propagation.h"

#include <algorithm>
#include <cmath>

#include "abic/core/error.h"
#include "abic/covariance/observed_prior.h"
#include "abic/covariance/prior_product.h"
#include "abic/covariance/rounding.h"

namespace abic::adjust {
namespace {

// The reactions whose posterior share of a target is a small difference of large terms.
std::vector<Index> cancelled_reactions(const covariance::Problem& problem,
                                       const Propagation& propagation, const Posterior& posterior,
                                       Index target, double variance) {
  const Index r = problem.responses.experiments();
  Eigen::RowVectorXd terms = propagation.product.row(r + target).cwiseAbs();
  for (Index i = 0; i < r; ++i) {
    terms += std::abs(posterior.target_gain(target, i)) * propagation.product.row(i).cwiseAbs();
  }
  Vector errors = Vector::Zero(propagation.index.reactions());
  for (Index j = 0; j < problem.parameters(); ++j) {
    errors[propagation.index.of_parameter[j]] +=
        covariance::EPSILON * std::abs(problem.sensitivity(r + target, j)) * terms[j];
  }
  std::vector<Index> cancelled;
  for (Index reaction = 0; reaction < errors.size(); ++reaction) {
    if (errors[reaction] > covariance::NEGLIGIBLE_ROUNDING * variance) {
      cancelled.push_back(reaction);
    }
  }
  return cancelled;
}

// A share is the posterior covariance of the target with the reaction's part of it. `reactions`
// are in rising order.
Vector exact_shares(const covariance::Problem& problem, const Propagation& propagation,
                    const Estimator& estimator, Index target, const std::vector<Index>& reactions) {
  const Index count = std::ssize(reactions);
  Matrix rows = Matrix::Zero(count + 1, problem.parameters());
  rows.row(count) = problem.sensitivity.row(problem.responses.experiments() + target);
  for (Index j = 0; j < problem.parameters(); ++j) {
    const Index reaction = propagation.index.of_parameter[j];
    const auto [first, last] = std::equal_range(reactions.begin(), reactions.end(), reaction);
    if (first != last) rows(first - reactions.begin(), j) = rows(count, j);
  }
  const Matrix joint = estimator.of_rows(rows).covariance;
  // Where the experiments fix the target but leave a part of it wide, the last digit of the
  // target's sensitivities decides that part's share. An exactly known target has none to lose.
  const covariance::ScaledProblem scaled{problem, propagation.parameter_variance};
  const double magnitude = scaled.magnitudes(rows.bottomRows(1))[0];
  const bool is_exact = joint(count, count) <= covariance::VANISHING_SHARE * magnitude;
  for (Index i = 0; i < count && !is_exact; ++i) {
    const double error = covariance::EPSILON * std::sqrt(std::abs(joint(i, i)) * magnitude);
    if (error <= 0.01 * std::max(std::abs(joint(i, count)), joint(count, count))) continue;
    throw InputError(
        "the prior is too wide: the shares of the variance of the target \"{}\" are lost in "
        "rounding; check the units, or narrow the prior",
        problem.responses.target_names[target]);
  }
  return joint.col(count).head(count);
}

Matrix cosines(const Matrix& products, const Vector& squares) {
  const Vector scales =
      squares.unaryExpr([](double x) { return x > 0 ? 1 / std::sqrt(x) : std::nan(""); });
  return scales.head(products.rows()).asDiagonal() * products *
         scales.tail(products.cols()).asDiagonal();
}

}  // namespace

Propagation::Propagation(const covariance::Problem& problem)
    : index(problem), pair_variances(index, problem.responses.targets()) {
  const MatrixView g = problem.sensitivity.bottomRows(problem.responses.targets());
  const covariance::ObservedPrior prior(*problem.prior, [&](const covariance::PriorBlock& block) {
    pair_variances.add(block, g, index);
  });
  product = covariance::times_prior(problem.sensitivity, prior, &parameter_variance);
}

Matrix shares_of(const covariance::Problem& problem, const ReactionIndex& index,
                 const MatrixView& covariances) {
  const MatrixView g = problem.sensitivity.bottomRows(covariances.rows());
  Matrix shares = Matrix::Zero(g.rows(), index.reactions());
  for (Index target = 0; target < g.rows(); ++target) {
    for (Index j = 0; j < g.cols(); ++j) {
      shares(target, index.of_parameter[j]) += g(target, j) * covariances(target, j);
    }
  }
  return shares;
}

Matrix prior_shares(const covariance::Problem& problem, const Propagation& propagation) {
  return shares_of(problem, propagation.index,
                   propagation.product.bottomRows(problem.responses.targets()));
}

VarianceShares variance_shares(const covariance::Problem& problem, const Propagation& propagation,
                               const Posterior& posterior, const Estimator& estimator,
                               const Vector& variances) {
  const Index r = problem.responses.experiments(), t = problem.responses.targets();
  const Matrix& product = propagation.product;
  VarianceShares shares{
      prior_shares(problem, propagation),
      shares_of(problem, propagation.index,
                product.bottomRows(t) - posterior.target_gain * product.topRows(r))};
  for (Index target = 0; target < t && estimator.can_cancel(); ++target) {
    const std::vector<Index> cancelled =
        cancelled_reactions(problem, propagation, posterior, target, variances[target]);
    for (auto first = cancelled.begin(); first != cancelled.end();) {
      const auto last = std::ranges::next(first, estimator.rows_at_once(), cancelled.end());
      const std::vector<Index> slice(first, last);
      shares.posterior.row(target)(slice) =
          exact_shares(problem, propagation, estimator, target, slice);
      first = last;
    }
  }
  return shares;
}

Matrix similarity_ck(const covariance::Projection& projection) {
  Vector variances(projection.experiments() + projection.targets());
  variances.head(projection.experiments()) = projection.data_variance();
  variances.tail(projection.targets()) = projection.prior_variance();
  return cosines(projection.cross(), variances);
}

Matrix similarity_e(const covariance::Problem& problem) {
  // An assumed reaction has no profile to compare. An import puts those last.
  const std::vector<std::int64_t>& is_assumed = problem.labels.is_assumed;
  const Index assumed = std::find(is_assumed.rbegin(), is_assumed.rend(), 0) - is_assumed.rbegin();
  const MatrixView rows = problem.sensitivity.leftCols(problem.parameters() - assumed);
  const Index r = problem.responses.experiments();
  return cosines(rows.topRows(r) * rows.bottomRows(rows.rows() - r).transpose(),
                 rows.rowwise().squaredNorm());
}

}  // namespace abic::adjust
