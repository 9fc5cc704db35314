#include "abic/study/sampler.h"

#include "abic/core/batch.h"
#include "abic/core/error.h"
#include "abic/covariance/checks.h"
#include "abic/covariance/rounding.h"

namespace abic::study {
namespace {

// A root of M or of Ve + Vm drops the eigenvalues that are lost in the rounding of the largest.
// Under a wide prior those can be all that the experiments leave, so the draws are put to the test:
// whitened residuals must have unit variance, and the ideal shift's error must have the variance v.
void require_true_variances(const Matrix& residual, const Matrix& shift,
                            const covariance::FixedAdjustment& ideal) {
  // The tolerance is 1% of a standard deviation, or else the rounding of a variance of zero.
  constexpr double TOLERANCE = 0.02;
  const Eigen::ArrayXd whitened = ideal.factor().whiten(residual).rowwise().squaredNorm();
  const Eigen::ArrayXd errors = (shift - ideal.gain() * residual).rowwise().squaredNorm();
  const Eigen::ArrayXd allowed =
      TOLERANCE * ideal.variance() + covariance::VANISHING_SHARE * shift.rowwise().squaredNorm();
  if (((whitened - 1).abs() <= TOLERANCE).all() &&
      ((errors - ideal.variance().array()).abs() <= allowed).all()) {
    return;
  }
  throw InputError(
      "full sampling cannot draw from M and Ve + Vm to 1%, since one is too large and too nearly "
      "singular for its rounding; use projected sampling, or set the job key \"floor\"");
}

}  // namespace

// The joint covariance can be singular, and with a real library slightly indefinite. So d is drawn
// first, and g ΔT given d; only the correlations between targets may then need mending.
Sampler Sampler::projected(const StudySetup& setup, const covariance::FixedAdjustment& ideal) {
  const covariance::Projection& projection = setup.true_projection();
  const Index experiments = projection.experiments(), targets = projection.targets();
  const Matrix& explained = ideal.loadings();
  const covariance::Model truth{{}, setup.true_method_covariance, {}};
  const covariance::TotalCovariance total(projection, truth);
  Matrix remaining = projection.targets_given_base.given(total.square_root(Vector())).remaining;
  remaining.diagonal() = ideal.variance();
  Matrix square_root = square_root_of(remaining);
  for (Index target = 0; target < targets; ++target) {
    square_root.row(target) =
        std::sqrt(ideal.variance()[target]) * square_root.row(target).normalized();
  }
  Matrix residual = Matrix::Zero(experiments, experiments + targets);
  residual.leftCols(experiments) = ideal.factor().lower();
  Matrix shift(targets, experiments + targets);
  shift << explained, square_root;
  return {std::move(residual), std::move(shift)};
}

Sampler Sampler::of_residuals(const covariance::FixedAdjustment& ideal) {
  return {ideal.factor().lower(), Matrix(0, ideal.experiments())};
}

Sampler Sampler::full(const StudySetup& setup, const covariance::FixedAdjustment& ideal) {
  const Index experiments = setup.projection.experiments(), targets = setup.projection.targets();
  const Matrix& prior = setup.prior_loadings;
  const Matrix noise = with_place("Ve + Vm, from which full sampling draws", [&] {
    return covariance::without_negative_eigenvalues(
               setup.true_projection().responses.experiment_covariance +
               setup.true_method_covariance)
        .dense();
  });
  Matrix residual(experiments, prior.cols() + experiments), shift(targets, residual.cols());
  residual << prior.topRows(experiments), square_root_of(noise);
  shift << prior.bottomRows(targets), Matrix::Zero(targets, experiments);
  require_true_variances(residual, shift, ideal);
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

// Estimates: eight cycles for a normal number, and sixteen entries of the loadings a cycle.
double Sampler::cost() const {
  const Index cycles =
      8 * residual_loadings_.cols() + (residual_loadings_.size() + shift_loadings_.size()) / 16;
  return static_cast<double>(cycles);
}

}  // namespace abic::study
