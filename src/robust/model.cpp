#include "abic/robust/model.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>

#include "abic/core/error.h"
#include "abic/covariance/rounding.h"
#include "robust/chain.h"

namespace abic::robust {
namespace {

// A sample's chain has as many draws as these cycles pay for, within bounds. Its noise adds to u.
constexpr double SAMPLE_CYCLES = 3.6e6;
constexpr double FEWEST_DRAWS = 32, MOST_DRAWS = 128;
constexpr Index WARM_UP_SWEEPS_IN_BLOCKS = 24;
constexpr double DECISIVE_SHARE = 0.02;
constexpr Index MOST_DECISIVE = 48;

// The experiments whose outliers could add most to some target's variance, in rising order.
std::vector<Index> decisive_experiments(const Model& model) {
  if (!model.low_rank) return {};
  const Vector precision = model.low_rank->inverse_diagonal();
  const double outlier = std::pow(prior_of(TermKind::outlier).median, 2);
  Vector shares = Vector::Zero(precision.size());
  for (Index j = 0; j < model.effect_gain.rows(); ++j) {
    if (!(model.stated.variance[j] > 0)) continue;
    const Vector gain = model.effect_gain.row(j).head(shares.size());
    shares = shares.cwiseMax(gain.cwiseAbs2() / model.stated.variance[j]);
  }
  for (Index i = 0; i < shares.size(); ++i) {
    shares[i] /= 1 / outlier + precision[i] * std::pow(model.terms.effects[i].loading, 2);
  }
  std::vector<Index> order = complement({}, shares.size());
  std::ranges::stable_sort(order, std::greater(), [&](Index i) { return shares[i]; });
  order.resize(std::clamp<Index>((shares.array() > DECISIVE_SHARE).count(), 1, MOST_DECISIVE));
  std::ranges::sort(order);
  return order;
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

Model::Model(const covariance::Responses& responses, covariance::JointFactor stated_factor,
             std::optional<covariance::Factor> quick)
    : terms(responses),
      stated(std::move(stated_factor)),
      low_rank(terms.offsets() <= MOST_LOW_RANK_OFFSETS ? std::move(quick) : std::nullopt),
      effect_gain(terms.on_effects(stated.total.unwhitened_rows(stated.loadings))),
      schedule(terms, {terms, low_rank.value_or(stated.total)}, decisive_experiments(*this)) {}

Model::Evidence Model::evidence_of(const Vector& residual) const {
  for (Index i = 0; i < residual.size(); ++i) {
    const double allowed = 10 * covariance::WIDEST_RATIO * terms.effects[i].loading;
    if (std::abs(residual[i]) * std::sqrt(schedule.own_precision[i]) > allowed) {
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
  if (low_rank) {
    // A factor and its inverse, and then products with some columns, at ten operations a cycle.
    const covariance::LowRankFactor& factor = *low_rank->low_rank();
    const Index columns = std::ssize(schedule.blocks.back().effects) + 3 * effect_gain.rows();
    const double share =
        static_cast<double>(columns) / static_cast<double>(factor.loadings().cols());
    return schedule.cost + (3 + 8 * share) * factor.operations() / 10;
  }
  const auto size = static_cast<double>(active);
  return schedule.cost + size * size * (size / 24 + 10);
}

Model quickest_model(const covariance::TotalCovariance& stated) {
  covariance::JointFactor exact = stated.at(Vector());
  const covariance::Factor quick =
      stated.compression() != nullptr ? stated.quick_factor_at(Vector()) : exact.total;
  return {stated.projection().responses, std::move(exact),
          quick.low_rank() != nullptr ? std::optional(quick) : std::nullopt};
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
