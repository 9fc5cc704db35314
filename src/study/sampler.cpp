#include "abic/study/sampler.h"

#include "abic/core/batch.h"
#include "abic/core/error.h"
#include "abic/covariance/checks.h"

namespace abic::study {

// The joint covariance can be singular, and with a real library slightly indefinite. So d is drawn
// first, and g ΔT given d; only the correlations between targets may then need mending.
Sampler Sampler::projected(const covariance::Projection& projection,
                           const covariance::FixedAdjustment& ideal) {
  const Index experiments = projection.experiments(), targets = projection.targets();
  const Matrix explained = ideal.factor().whiten(projection.cross()).transpose();
  Matrix remaining = projection.joint.bottomRightCorner(targets, targets);
  remaining.noalias() -= explained * explained.transpose();
  remaining.diagonal() = ideal.variance();
  Matrix root = square_root_of(remaining);
  for (Index target = 0; target < targets; ++target) {
    root.row(target) = std::sqrt(ideal.variance()[target]) * root.row(target).normalized();
  }
  Matrix residual = Matrix::Zero(experiments, experiments + targets);
  residual.leftCols(experiments) = ideal.factor().lower();
  Matrix shift(targets, experiments + targets);
  shift << explained, root;
  return {std::move(residual), std::move(shift)};
}

Sampler Sampler::full(const StudySetup& setup) {
  const Index experiments = setup.projection.experiments(), targets = setup.projection.targets();
  const Matrix& prior = setup.prior_loadings;
  const Matrix noise = with_place("Ve + Vm, from which full sampling draws", [&] {
    return covariance::without_negative_eigenvalues(
        setup.projection.responses.experiment_covariance + setup.true_method_covariance);
  });
  Matrix residual(experiments, prior.cols() + experiments), shift(targets, residual.cols());
  residual << prior.topRows(experiments), square_root_of(noise);
  shift << prior.bottomRows(targets), Matrix::Zero(targets, experiments);
  return {std::move(residual), std::move(shift)};
}

Draws Sampler::draw(const RandomStream& stream, std::int64_t first, Index width) const {
  // A few normal numbers at a time, so that they stay in the cache.
  constexpr Index CHUNK = 48;
  Draws draws{Matrix::Zero(residual_loadings_.rows(), width),
              Matrix::Zero(shift_loadings_.rows(), width)};
  for (Index offset = 0; offset < residual_loadings_.cols(); offset += CHUNK) {
    const Index count = std::min(CHUNK, residual_loadings_.cols() - offset);
    const Matrix normals = stream.normal_batch(first, width, count, offset);
    add_transformed_batch(residual_loadings_.middleCols(offset, count), normals, draws.residual);
    add_transformed_batch(shift_loadings_.middleCols(offset, count), normals, draws.true_shift);
  }
  return draws;
}

double Sampler::cost() const {
  const Index cycles =
      8 * residual_loadings_.cols() + (residual_loadings_.size() + shift_loadings_.size()) / 16;
  return static_cast<double>(cycles);
}

}  // namespace abic::study
