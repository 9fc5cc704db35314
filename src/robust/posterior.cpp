#include "abic/robust/posterior.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "abic/core/progress.h"
#include "robust/moments.h"

namespace abic::robust {
namespace {

// A chain runs in batches of draws, and the scatter between batches gives its numerical error.
// Its length depends on counted cycles, and never on a clock.
constexpr Index BATCHES = 16, FEWEST_BATCHES = 10, LARGEST_BATCH = 256;
constexpr Index BRIEF_BATCHES = 2, BRIEF_BATCH = 48;
// The chain aims at each error for as long as its cycles and batches last.
struct Aim {
  double shift_error, sd_error, cycles;
  Index batches;
};
constexpr Aim FIRST_AIM = {0.01, 0.015, 5e9, 128}, SECOND_AIM = {0.025, 0.025, 1.2e10, 512};
constexpr Index KEPT_DRAWS_A_BATCH = 4;
// In the low-rank form the chain's own warm-up cannot draw all effects at once, so these follow it.
constexpr Index WARM_UP_DRAWS = 4, LOW_RANK_WARM_UP = 32;
constexpr double LOW_RANK_DRAWS = 128, MOST_LOW_RANK_CYCLES = 8e10;

// The data's part of each target, and then each one's prediction. Given the effects x and the
// sizes, such a quantity has the mean `stated shift` + on_effects x, and the variance `variance` +
// on_sizes sizes.
struct Quantities {
  Matrix on_effects;
  Vector variance;
  struct Coefficient {
    Index quantity, term;
    double value;
  };
  std::vector<Coefficient> on_sizes = {};
};

// A target has a scatter of its own, and shares the common offset. It shares the offset of a group
// that it names, and else has one of its own.
void add_method_error(const Terms& terms, Index kind_position, const std::string& group_name,
                      Index row, Quantities& quantities) {
  const Kind& kind = terms.kinds[kind_position];
  const double unit = kind.scale * kind.scale;
  quantities.on_sizes.push_back({row, kind.scatter_term, unit});
  if (!kind.series_term || !kind.common_effect) return;
  quantities.on_effects(row, *kind.common_effect) += COMMON_SHARE * kind.scale;
  const std::optional<Index> known =
      group_name.empty() ? std::nullopt : terms.find_group(kind_position, group_name);
  if (known) {
    const Group& group = terms.groups[*known];
    quantities.on_effects(row, group.offset_effect) += kind.scale;
    quantities.on_sizes.push_back({row, group.scatter_term, unit});
    return;
  }
  quantities.on_sizes.push_back({row, *kind.series_term, unit});
  if (group_name.empty()) return;
  // No experiment tells of this group's terms, so they keep their prior.
  quantities.variance[row] +=
      unit * (prior_of(TermKind::group_scatter).mean() + prior_of(TermKind::group_offset).mean());
}

Quantities quantities_of(const Model& model, const covariance::Responses& responses) {
  const Index targets = model.effect_gain.rows();
  Quantities quantities{-model.effect_gain.replicate(2, 1), model.stated.variance.replicate(2, 1)};
  const auto label = [](const std::vector<std::string>& labels, Index j) {
    return labels.empty() ? std::string() : labels[j];
  };
  for (Index j = 0; j < targets; ++j) {
    const Index row = targets + j;
    if (responses.target_method_sd.size() > 0 && !std::isnan(responses.target_method_sd[j])) {
      quantities.variance[row] += std::pow(responses.target_method_sd[j], 2);
    }
    if (const std::optional<Index> kind = model.terms.find_kind(label(responses.target_kinds, j))) {
      add_method_error(model.terms, *kind, label(responses.target_groups, j), row, quantities);
    } else {
      quantities.variance[row] = std::nan("");
      quantities.on_effects.row(row).setConstant(std::nan(""));
    }
  }
  return quantities;
}

// Sums over a chain's draws. Effects are summed as differences from their first mean, which keeps
// the digits of their covariance under a huge residual.
class Sums {
 public:
  Sums(const Model& model, const Quantities& quantities, Moments& moments)
      : quantities_(quantities),
        moments_(moments),
        effects_(Vector::Zero(model.effect_gain.cols())),
        sizes_(Vector::Zero(std::ssize(model.terms.terms))),
        present_(sizes_) {}

  Index batches() const { return std::ssize(running_); }
  // A long chain's batches are joined, so that they outlast any slow change between its modes.
  Index batches_joined() const {
    return static_cast<Index>(std::bit_floor(std::max<std::size_t>(1, running_.size() / BATCHES)));
  }
  double cycles() const { return cycles_; }

  // `draws` is below DRAWS_A_COVARIANCE, or a multiple of it.
  void add_batch(Chain& chain, Index draws) {
    Matrix means(draws, effects_.size());
    for (Index i = 0; i < draws; ++i) {
      const Draw draw = moments_.add_draw(chain, i, draws);
      means.row(i) = draw.mean;
      cycles_ += draw.cycles;
      sizes_ += draw.sizes;
      present_ += draw.presence;
      if (i % std::max<Index>(1, draws / KEPT_DRAWS_A_BATCH) == 0) {
        size_draws_.push_back(chain.sizes());
      }
    }
    if (draws_ == 0) origin_ = means.row(0);
    means.rowwise() -= origin_.transpose();
    effects_ += means.colwise().sum();
    moments_.add_products(means, 1);
    draws_ += draws;
    running_.push_back(quantity_sums());
  }

  // Only the targets' estimates.
  Posterior estimates(const Vector& stated_shift) const {
    const auto draws = static_cast<double>(draws_),
               count = static_cast<double>(batches()) / static_cast<double>(batches_joined());
    const Eigen::ArrayXd mean = running_.back().first / draws;
    const Eigen::ArrayXd square = running_.back().second / draws;
    const Eigen::ArrayXd variance = quantities_.variance.array() + (square - mean.square());
    // The squared errors of the mean and of the variance.
    Eigen::ArrayXd of_mean = Eigen::ArrayXd::Zero(mean.size()), of_variance = of_mean;
    QuantitySums earlier{of_mean, of_mean};
    for (Index end = batches_joined(); end <= batches(); end += batches_joined()) {
      const QuantitySums& sums = running_[end - 1];
      const Eigen::ArrayXd mean_step = (sums.first - earlier.first) * count / draws - mean;
      const Eigen::ArrayXd square_step = (sums.second - earlier.second) * count / draws - square;
      of_mean += mean_step.square() / (count * (count - 1));
      of_variance += (square_step - 2 * mean * mean_step).square() / (count * (count - 1));
      earlier = sums;
    }
    const Eigen::ArrayXd of_sd = (variance == 0).select(0, of_variance / (4 * variance));
    const Vector shift_error = of_mean.sqrt(), sd_error = of_sd.sqrt();
    const Vector shift =
        stated_shift.replicate(2, 1) + quantities_.on_effects * origin_ + mean.matrix();
    const Index targets = stated_shift.size();
    Posterior posterior;
    posterior.data = {shift.head(targets), variance.head(targets), shift_error.head(targets),
                      sd_error.head(targets)};
    posterior.prediction = {shift.tail(targets), variance.tail(targets), shift_error.tail(targets),
                            sd_error.tail(targets)};
    return posterior;
  }

  Posterior finish(const Vector& stated_shift) && {
    Posterior posterior = estimates(stated_shift);
    const auto draws = static_cast<double>(draws_);
    const Vector mean = effects_ / draws;
    moments_.add_products(mean.transpose(), -draws);
    moments_.finish(draws, posterior);
    posterior.effect_mean = origin_ + mean;
    posterior.probability = present_ / draws;
    posterior.mean_size = sizes_ / draws;
    posterior.size_draws = std::move(size_draws_);
    posterior.draws = draws_;
    return posterior;
  }

 private:
  // The sums of each quantity's first and second moments, but for their constant parts.
  struct QuantitySums {
    Eigen::ArrayXd first, second;
  };

  QuantitySums quantity_sums() const {
    QuantitySums sums{quantities_.on_effects * effects_, moments_.squares()};
    for (const auto& [quantity, term, value] : quantities_.on_sizes) {
      sums.second[quantity] += value * sizes_[term];
    }
    return sums;
  }

  const Quantities& quantities_;
  Moments& moments_;
  Index draws_ = 0;
  double cycles_ = 0;
  Vector origin_, effects_;
  Vector sizes_, present_;
  std::vector<Vector> size_draws_;
  // As they stood after each batch.
  std::vector<QuantitySums> running_;
};

// The first aim's cycles pay for the usual number of batches.
Index batch_size(const Model& model) {
  const double affordable = FIRST_AIM.cycles / BATCHES / model.draw_cost(model.effect_gain.cols());
  const auto size = static_cast<Index>(std::clamp<double>(affordable, 1, LARGEST_BATCH));
  return size < DRAWS_A_COVARIANCE ? size : size - size % DRAWS_A_COVARIANCE;
}

// The largest of one kind of error, as a share of its sd.
double largest_share(const Posterior& posterior, Vector TargetEstimates::*error) {
  double largest = 0;
  for (const TargetEstimates* estimates : {&posterior.data, &posterior.prediction}) {
    for (Index j = 0; j < estimates->variance.size(); ++j) {
      if (!(estimates->variance[j] > 0)) continue;
      largest = std::max(largest, (estimates->*error)[j] / std::sqrt(estimates->variance[j]));
    }
  }
  return largest;
}

// In the low-rank form the second aim pays for a useful number of draws, even of large ones.
Aim second_aim(const Model& model) {
  Aim aim = SECOND_AIM;
  if (model.low_rank) {
    aim.cycles = std::clamp(LOW_RANK_DRAWS * model.draw_cost(0), aim.cycles, MOST_LOW_RANK_CYCLES);
  }
  return aim;
}

bool is_enough(const Sums& sums, const Aim& second, const Vector& stated_shift) {
  if (sums.batches() < FEWEST_BATCHES || sums.batches() % sums.batches_joined() != 0) return false;
  const auto is_spent = [&](const Aim& aim) {
    return sums.cycles() >= aim.cycles || sums.batches() >= aim.batches;
  };
  if (is_spent(second)) return true;
  if (sums.batches() < BATCHES) return false;
  const Aim& aim = is_spent(FIRST_AIM) ? second : FIRST_AIM;
  const Posterior found = sums.estimates(stated_shift);
  return largest_share(found, &TargetEstimates::shift_error) <= aim.shift_error &&
         largest_share(found, &TargetEstimates::sd_error) <= aim.sd_error;
}

}  // namespace

double Posterior::relative_error() const {
  return std::max(largest_share(*this, &TargetEstimates::shift_error),
                  largest_share(*this, &TargetEstimates::sd_error));
}

Posterior posterior_of(const Model& model, const covariance::Responses& responses,
                       const Vector& residual, Effort effort) {
  const Model::Evidence evidence = model.evidence_of(residual);
  const bool is_brief = effort == Effort::brief;
  const Index batch = is_brief ? BRIEF_BATCH : batch_size(model);
  // The seed is fixed, so that a change of units or of the last digits draws the same sizes.
  const Index warm_up = model.low_rank ? LOW_RANK_WARM_UP : std::max<Index>(batch, 48);
  Chain chain(model.terms, model.schedule, evidence.pull, 1, is_brief ? BRIEF_BATCH / 2 : warm_up);
  const Quantities quantities = quantities_of(model, responses);
  const auto make_moments = [&] {
    return model.low_rank ? make_low_rank_moments(model, quantities.on_effects, residual)
                          : make_dense_moments(model, quantities.on_effects);
  };
  for (Index i = 0; model.low_rank && i < WARM_UP_DRAWS; ++i) make_moments()->add_draw(chain, 0, 1);
  const std::unique_ptr<Moments> moments = make_moments();
  Sums sums(model, quantities, *moments);
  const Aim second = second_aim(model);
  Stage stage({.unit = "steps of the robust model", .total = 100, .may_end_sooner = true});
  while (is_brief ? sums.batches() < BRIEF_BATCHES : !is_enough(sums, second, evidence.shift)) {
    sums.add_batch(chain, batch);
    const double share = std::min(sums.cycles() / second.cycles,
                                  static_cast<double>(sums.batches()) / FEWEST_BATCHES);
    stage.reach(std::lround(100 * std::min(share, 1.0)));
  }
  return std::move(sums).finish(evidence.shift);
}

double brief_cost(const Model& model) {
  return (BRIEF_BATCHES + 1) * BRIEF_BATCH * model.draw_cost(model.effect_gain.cols());
}

}  // namespace abic::robust
