#include "abic/adjust/propagation.h"

#include <cmath>

namespace abic::adjust {
namespace {

// Calls `observe` with each block on its way to a visitor.
class ObservedPrior : public covariance::Prior {
 public:
  ObservedPrior(const covariance::Prior& prior, Visitor observe)
      : prior_(prior), observe_(std::move(observe)) {}

  void for_each_block(const Visitor& visit) const override {
    prior_.for_each_block([&](const covariance::PriorBlock& block) {
      observe_(block);
      visit(block);
    });
  }

 private:
  const covariance::Prior& prior_;
  Visitor observe_;
};

Matrix cosines(const Matrix& products, const Vector& squares) {
  const Vector scales =
      squares.unaryExpr([](double x) { return x > 0 ? 1 / std::sqrt(x) : std::nan(""); });
  return scales.head(products.rows()).asDiagonal() * products *
         scales.tail(products.cols()).asDiagonal();
}

}  // namespace

Propagation::Propagation(const covariance::Problem& problem)
    : index(problem),
      parameter_variance(Vector::Zero(problem.parameters())),
      pair_variances(index, problem.responses.targets()) {
  const MatrixView g = problem.sensitivity.bottomRows(problem.responses.targets());
  const ObservedPrior prior(*problem.prior, [&](const covariance::PriorBlock& block) {
    if (block.is_diagonal()) {
      parameter_variance.segment(block.row, block.values.rows()) = block.values.diagonal();
    }
    pair_variances.add(block, g, index);
  });
  product = covariance::times_prior(problem.sensitivity, prior);
}

VarianceShares variance_shares(const covariance::Problem& problem, const Propagation& propagation,
                               const covariance::Projection& projection,
                               const Posterior& posterior) {
  const Index r = projection.experiments(), t = projection.targets();
  const ReactionIndex& index = propagation.index;
  const Matrix gains = projection.cross().transpose() * posterior.kernel;
  const Matrix reductions = gains * propagation.product.topRows(r);
  VarianceShares shares{Matrix::Zero(t, index.reactions()), Matrix::Zero(t, index.reactions())};
  for (Index target = 0; target < t; ++target) {
    for (Index j = 0; j < problem.parameters(); ++j) {
      const double sensitivity = problem.sensitivity(r + target, j);
      const double covariance = propagation.product(r + target, j);
      const Index reaction = index.of_parameter[j];
      shares.prior(target, reaction) += sensitivity * covariance;
      shares.posterior(target, reaction) += sensitivity * (covariance - reductions(target, j));
    }
  }
  return shares;
}

Matrix similarity_ck(const covariance::Projection& projection) {
  return cosines(projection.cross(), projection.joint.diagonal());
}

Matrix similarity_e(const covariance::Problem& problem) {
  const Matrix& rows = problem.sensitivity;
  const Index r = problem.responses.experiments();
  return cosines(rows.topRows(r) * rows.bottomRows(rows.rows() - r).transpose(),
                 rows.rowwise().squaredNorm());
}

}  // namespace abic::adjust
