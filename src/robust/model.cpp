#include "abic/robust/model.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "abic/core/error.h"
#include "abic/covariance/rounding.h"
#include "robust/chain.h"

namespace abic::robust {
namespace {

// A sample's chain has as many draws as these cycles pay for, within bounds. Its noise adds to u.
constexpr double SAMPLE_CYCLES = 3.6e6;
constexpr double FEWEST_DRAWS = 32, MOST_DRAWS = 128;
constexpr Index WARM_UP_SWEEPS_IN_BLOCKS = 24;

Matrix effect_precision(const Terms& terms, const Cholesky& total) {
  const Matrix half = terms.on_effects(total.inverse()).transpose();
  return terms.on_effects(half);
}

double full_draw_cost(const Model& model) {
  return model.draw_cost(model.effect_gain.cols());
}

Index draws_a_sample(const Model& model) {
  return std::lround(std::clamp(SAMPLE_CYCLES / full_draw_cost(model), FEWEST_DRAWS, MOST_DRAWS));
}

Index warm_up_of(const Model& model) {
  return model.schedule.is_one_block() ? draws_a_sample(model) / 4 : WARM_UP_SWEEPS_IN_BLOCKS;
}

}  // namespace

Model::Model(const covariance::Responses& responses, covariance::JointFactor stated_factor)
    : terms(responses),
      stated(std::move(stated_factor)),
      schedule(terms, effect_precision(terms, stated.total)),
      effect_gain(terms.on_effects(stated.total.unwhitened_rows(stated.loadings))) {}

Model::Evidence Model::evidence_of(const Vector& residual) const {
  for (Index i = 0; i < residual.size(); ++i) {
    const double allowed = 10 * covariance::WIDEST_RATIO * terms.effects[i].loading;
    if (std::abs(residual[i]) * std::sqrt(schedule.precision(i, i)) > allowed) {
      throw InputError(
          "the residuals are too large for their uncertainties, and the rounding of one would hide "
          "the others; check the units");
    }
  }
  const Matrix whitened = stated.total.whiten(residual).transpose();
  return {stated.loadings * whitened.transpose(),
          terms.on_effects(stated.total.unwhitened_rows(whitened)).transpose()};
}

double Model::draw_cost(Index active) const {
  const auto size = static_cast<double>(active);
  return schedule.cost + size * size * (size / 24 + 10);
}

covariance::Fits fit_samples(const Model& model, const Matrix& residuals, Index samples,
                             const RandomStream& stream, std::int64_t first) {
  const Index targets = model.effect_gain.rows(), width = residuals.cols();
  covariance::Fits fits{Matrix(0, width),
                        Matrix::Constant(1, width, std::nan("")),
                        Matrix::Zero(targets, width),
                        Matrix::Zero(targets, width),
                        {}};
  Matrix corrections(draws_a_sample(model), targets);
  for (Index sample = 0; sample < samples; ++sample) {
    const Model::Evidence evidence = model.evidence_of(residuals.col(sample));
    const auto seed = std::bit_cast<std::uint64_t>(stream.uniforms(first + sample, 1)[0]);
    Chain chain(model.terms, model.schedule, evidence.pull, seed, warm_up_of(model));
    Vector added = Vector::Zero(targets);
    for (Index draw = 0; draw < corrections.rows(); ++draw) {
      const EffectPosterior posterior = chain.next();
      corrections.row(draw) = model.effect_gain.lazyProduct(posterior.mean());
      added += posterior.variances_of(model.effect_gain);
    }
    const Eigen::RowVectorXd mean = corrections.colwise().mean();
    added += (corrections.rowwise() - mean).colwise().squaredNorm();
    fits.shift.col(sample) = evidence.shift - mean.transpose();
    fits.variance.col(sample) = model.stated.variance + added / corrections.rows();
  }
  return fits;
}

double sample_cost(const Model& model) {
  return static_cast<double>(draws_a_sample(model) + warm_up_of(model)) * full_draw_cost(model);
}

}  // namespace abic::robust
