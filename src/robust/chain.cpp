#include "robust/chain.h"

#include <algorithm>
#include <boost/random/normal_distribution.hpp>
#include <cmath>

#include "abic/core/interruption.h"

namespace abic::robust {
namespace {

// The sd of the log of a size, which is the square of a root whose log has the sd 1.
constexpr double LOG_WIDTH = 2;
// A size in a block can be tried several times for one update of the block.
constexpr int TRIES = 2;
// The largest pull, in its own sds, from which a chain starts.
constexpr double LARGEST_FIRST_PULL = 10;
// Without a term that takes nearly all of its effect's precision, the rest is lost in rounding.
constexpr double LEAST_PIVOT = 1e-9;

// The prior odds that a term is there, times the chance that its removal is proposed.
double birth_ratio(const Term& term) {
  const double chance = prior_of(term.kind).chance;
  return chance / (1 - chance) / 2;
}

// `threshold` is uniform on [0, 1).
bool is_accepted(double log_ratio, double threshold) {
  return std::isfinite(log_ratio) && (log_ratio >= 0 || threshold < std::exp(log_ratio));
}

}  // namespace

Chain::Chain(const Terms& terms, const Schedule& schedule, const Vector& pull, std::uint64_t seed,
             Index warm_up)
    : terms_(terms),
      schedule_(schedule),
      engine_(seed),
      pull_(pull),
      sizes_(Vector::Zero(std::ssize(terms.terms))),
      values_(Vector::Zero(pull.size())) {
  approach_residual();
  // Many experiments confine a global size to a range that a draw from the prior seldom hits. So it
  // finds that range before it may drop to zero.
  switch_on_global_terms();
  holds_global_terms_ = true;
  for (Index i = 0; i < warm_up / 2; ++i) sweep();
  holds_global_terms_ = false;
  if (!schedule_.is_one_block() && schedule_.precision.is_dense()) next();
  for (Index i = 0; i < warm_up / 2; ++i) sweep();
}

// A huge residual would be taken up by whichever term grew first, and hold it there. So the
// residual grows from an ordinary size, at which the chain can still choose among the terms.
void Chain::approach_residual() {
  double largest = LARGEST_FIRST_PULL;
  for (Index j = 0; j < pull_.size(); ++j) {
    const double precision = schedule_.own_precision[j];
    if (precision > 0) largest = std::max(largest, std::abs(pull_[j]) / std::sqrt(precision));
  }
  const auto doublings = static_cast<int>(std::ceil(std::log2(largest / LARGEST_FIRST_PULL)));
  pull_ *= std::exp2(-doublings);
  set_values(values_);
  for (int i = 0; i < doublings; ++i) {
    for (int sweeps = 0; sweeps < (i == 0 ? 8 : 3); ++sweeps) sweep();
    pull_ *= 2;
    remaining_pull_ *= 2;
    values_ *= 2;
    sizes_ *= 4;
  }
}

void Chain::switch_on_global_terms() {
  for (Index k = 0; k < sizes_.size(); ++k) {
    if (terms_.terms[k].is_global() && sizes_[k] == 0) sizes_[k] = 1;
  }
}

EffectPosterior Chain::next() {
  for (Index i = 0; i < schedule_.sweeps_a_draw; ++i) sweep();
  EffectPosterior posterior(schedule_.precision.dense(), pull_, terms_.effect_variances(sizes_));
  // Block by block, the effects would only creep along the directions that M explains.
  if (!schedule_.is_one_block()) set_values(posterior.draw(normals(posterior.active())));
  return posterior;
}

Vector Chain::sweep_the_rest() {
  for (Index i = 0; i < schedule_.sweeps_a_draw; ++i) sweep();
  Vector variances = terms_.effect_variances(sizes_);
  variances(schedule_.blocks.back().effects).setZero();
  return variances;
}

Mixture Chain::mix_last_block(const Matrix& precision, const Vector& pull) {
  const Block& block = schedule_.blocks.back();
  const Index count = pull.size();
  const auto draws = static_cast<double>(schedule_.small_draws);
  Mixture mixture{{}, Matrix::Zero(count, count), {}, sizes_, sizes_.cwiseSign()};
  // Only the block's own terms move, and the others' part of its variances stays.
  std::vector<Index> inner;
  for (const Block::Inner& one : block.terms) inner.push_back(one.term);
  Vector others = sizes_, sums = Vector::Zero(std::ssize(inner)), present = sums;
  others(inner).setZero();
  const Vector outer = terms_.effect_variances(others)(block.effects);
  Vector variances = variances_in(block);
  Matrix means(schedule_.small_draws, count);
  for (Index i = 0; i < means.rows(); ++i) {
    update_sizes(block, precision, pull, variances);
    variances = outer;
    for (const Block::Inner& one : block.terms) {
      for (const Index position : one.positions) variances[position] += sizes_[one.term];
    }
    const EffectPosterior posterior(precision, pull, variances);
    means.row(i) = posterior.mean();
    posterior.add_covariance(1 / draws, mixture.covariance);
    sums += sizes_(inner);
    present += Vector(sizes_(inner)).cwiseSign();
    if (i + 1 == means.rows()) mixture.values = posterior.draw(normals(posterior.active()));
  }
  mixture.sizes(inner) = Vector(sums / draws);
  mixture.presence(inner) = Vector(present / draws);
  mixture.mean = means.colwise().mean();
  means.rowwise() -= mixture.mean.transpose();
  mixture.covariance.noalias() += (1 / draws) * means.transpose() * means;
  return mixture;
}

void Chain::sweep() {
  throw_if_stopped();
  for (const Block& block : schedule_.blocks) update_block(block);
  for (const SpanningTerm& spanning : schedule_.spanning) update_spanning(spanning);
}

void Chain::update_block(const Block& block) {
  const Vector pull = pull_on(block);
  update_sizes(block, block.precision, pull, variances_in(block));
  if (!schedule_.is_one_block()) redraw(block, {block.precision, pull, variances_in(block)});
}

void Chain::update_sizes(const Block& block, const Matrix& precision, const Vector& pull,
                         const Vector& variances) {
  integrated_.reset(precision, pull, variances);
  for (const Block::Inner& inner : block.terms) update_inner(inner);
  relocate(block, TermKind::outlier);
  relocate(block, TermKind::group_offset);
}

void Chain::update_inner(const Block::Inner& inner) {
  const Term& term = terms_.terms[inner.term];
  const double before = sizes_[inner.term];
  // Most terms are absent and stay so. A bound on one effect's evidence spares drawing their sizes.
  double likeliest_birth = 1;
  if (const Index j = inner.positions.front(); before == 0 && inner.positions.size() == 1) {
    const double square = std::pow(integrated_.pull(j), 2), precision = integrated_.precision(j, j);
    if (precision > 0) likeliest_birth = birth_ratio(term) * std::exp(square / precision / 2);
  }
  double size = before, gain = 0;
  for (int i = 0; i < TRIES; ++i) {
    const double threshold = uniform();
    if (size == 0 && threshold > likeliest_birth) continue;
    const Proposal proposal = propose(term, size);
    const double proposed_gain =
        proposal.size == before ? 0 : integrated_.log_gain(inner.positions, proposal.size - before);
    if (!is_accepted(proposal.log_ratio + proposed_gain - gain, threshold)) continue;
    size = proposal.size;
    gain = proposed_gain;
  }
  if (size == before) return;
  sizes_[inner.term] = size;
  for (const Index position : inner.positions) integrated_.add_variance(position, size - before);
}

// Where two experiments or groups contradict each other, either may be at fault. This takes one
// term of a kind that has a single effect, and draws afresh where its size belongs.
void Chain::relocate(const Block& block, TermKind kind) {
  std::vector<const Block::Inner*> present, places;
  places.reserve(block.terms.size());
  for (const Block::Inner& inner : block.terms) {
    if (terms_.terms[inner.term].kind != kind) continue;
    (sizes_[inner.term] > 0 ? present : places).push_back(&inner);
  }
  if (present.empty()) return;
  const Block::Inner* const moved = present[engine_() % present.size()];
  places.push_back(moved);
  const Index from = moved->positions.front();
  const double size = sizes_[moved->term], pivot = 1 - size * integrated_.precision(from, from);
  if (!(pivot > LEAST_PIVOT)) return;

  Vector weights(places.size());
  for (Index i = 0; i < weights.size(); ++i) {
    const Index to = places[i]->positions.front();
    const double shared = integrated_.precision(from, to), factor = size * shared / pivot;
    weights[i] = log_gain_of(integrated_.precision(to, to) + factor * shared,
                             integrated_.pull(to) + factor * integrated_.pull(from), size);
  }
  if (!weights.allFinite()) return;
  weights = (weights.array() - weights.maxCoeff()).exp();
  double left = uniform() * weights.sum();
  Index chosen = 0;
  while (chosen + 1 < weights.size() && (left -= weights[chosen]) > 0) ++chosen;
  if (places[chosen] == moved) return;
  integrated_.add_variance(places[chosen]->positions.front(), size);
  integrated_.add_variance(from, -size);
  std::swap(sizes_[moved->term], sizes_[places[chosen]->term]);
}

// The size changes in one block after another, and each block's effects are drawn again under it.
// The reverse move takes the blocks in the opposite order and meets the same surroundings in each,
// so the ratio of the two moves is the product of the blocks' ratios of evidence.
void Chain::update_spanning(const SpanningTerm& spanning) {
  const Proposal proposal = propose(terms_.terms[spanning.term], sizes_[spanning.term]);
  Vector sizes = sizes_;
  sizes[spanning.term] = proposal.size;
  const Vector before = terms_.effect_variances(sizes_), after = terms_.effect_variances(sizes);
  Vector values = values_, remaining_pull = remaining_pull_;
  std::vector<Index> order = spanning.blocks;
  if (uniform() < 0.5) std::ranges::reverse(order);
  double gain = 0;
  for (const Index position : order) {
    const Block& block = schedule_.blocks[position];
    const Vector pull = pull_on(block);
    const EffectPosterior proposed(block.precision, pull, after(block.effects));
    gain += proposed.log_evidence() -
            EffectPosterior(block.precision, pull, before(block.effects)).log_evidence();
    redraw(block, proposed);
  }
  if (is_accepted(proposal.log_ratio + gain, uniform())) {
    sizes_ = std::move(sizes);
  } else {
    values_ = std::move(values);
    remaining_pull_ = std::move(remaining_pull);
  }
}

// A size of zero is drawn from the prior. Any other drops to zero or takes a step, at even odds.
Chain::Proposal Chain::propose(const Term& term, double size) {
  const double median = std::pow(prior_of(term.kind).median, 2);
  if (size == 0) return {median * std::exp(LOG_WIDTH * normal()), std::log(birth_ratio(term))};
  const bool is_held = holds_global_terms_ && term.is_global();
  if (!is_held && uniform() < 0.5) return {0, -std::log(birth_ratio(term))};
  // Steps run from the prior's width down to that of a size that all its effects measure.
  const double range = std::max(2.0, std::sqrt(static_cast<double>(term.effects.size())));
  const double width = 1.5 * LOG_WIDTH * std::pow(range, -uniform());
  const double step = width * normal(), from = std::log(size / median), to = from + step;
  return {size * std::exp(step), (from * from - to * to) / (2 * LOG_WIDTH * LOG_WIDTH)};
}

Vector Chain::pull_on(const Block& block) const {
  Vector pull = schedule_.precision.pull_on(block.effects, remaining_pull_);
  if (!schedule_.is_one_block()) pull += block.precision * Vector(values_(block.effects));
  return pull;
}

Vector Chain::variances_in(const Block& block) const {
  return terms_.effect_variances(sizes_)(block.effects);
}

void Chain::set_values(Vector values) {
  values_ = std::move(values);
  remaining_pull_ = schedule_.precision.remainder(pull_, values_);
}

void Chain::redraw(const Block& block, const EffectPosterior& posterior) {
  const Vector drawn = posterior.draw(normals(posterior.active()));
  for (Index i = 0; i < drawn.size(); ++i) {
    const Index j = block.effects[i];
    if (drawn[i] == values_[j]) continue;
    schedule_.precision.move(j, drawn[i] - values_[j], remaining_pull_);
    values_[j] = drawn[i];
  }
}

// The standard library's distributions differ between compilers; its engines do not.
double Chain::uniform() {
  return static_cast<double>(engine_() >> 11) * 0x1p-53;
}

double Chain::normal() {
  return boost::random::normal_distribution<double>()(engine_);
}

Vector Chain::normals(Index count) {
  Vector numbers(count);
  for (double& number : numbers) number = normal();
  return numbers;
}

}  // namespace abic::robust
