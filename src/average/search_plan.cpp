#include "abic/average/search_plan.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace abic::average {
namespace {

// A candidate could carry weight if a score of its could come this near to the lowest. The weight
// is then 3e-7 of the largest, or 6e-4 among the tempered weights, whose terms are capped.
constexpr double SCORE_MARGIN = 30;
constexpr double TEMPERED_MARGIN = 15;
// A fit is poor if χ² + χ²_prior is this many of its standard deviations above its mean: Q < 1%.
constexpr double POOR_FIT = 2.7;
// An estimated covariance makes a good fit's χ² larger. That is allowed for from this many points;
// with fewer, the further starts cost little.
constexpr double MANY_POINTS = 200;

// The random starts of a fit that a range within it vouches for, by its nonlinear parameters.
constexpr Index DRAWS_PER_PARAMETER = 2;
constexpr Index MOST_LIGHT_DRAWS = 8;
// Those of one that nothing vouches for. Where there are many such fits they share a total, since
// each also starts from the best of them.
constexpr Index THOROUGH_DRAWS = 48;
constexpr Index THOROUGH_DRAWS_IN_ALL = 20'000;
// A descent's cost grows as k² at least, so larger fits than these get fewer draws in proportion.
constexpr double SMALL_IF_GOOD = 6;
constexpr double SMALL_IF_POOR = 16;
// So many of the best fits, of different models, get random starts however good they look.
constexpr std::size_t FRONT_RUNNERS = 3;
// So do fits with this share of the weight, if their priors fix this many of their parameters. A
// state that the data do not need can go to several places.
constexpr double HEAVY_WEIGHT = 0.003;
constexpr double LOOSE_PARAMETERS = 0.5;

// A smaller model is looked for among so many on either side, and among those that differ in one
// constant.
constexpr Index NEARBY_FAMILIES = 8;
// For so many rounds a range waits for those within it, which may prove it hopeless.
constexpr int PATIENT_ROUNDS = 12;
// News travels one range in a round. Searches end after about five; this only bounds a freak.
constexpr int MOST_ROUNDS = 100;

// A set of names as bits. Names that share a bit only make a start less useful.
std::uint64_t bits_of(const std::vector<const GaussianPrior*>& priors) {
  std::uint64_t bits = 0;
  for (const GaussianPrior* prior : priors) {
    std::uint64_t hash = 0;
    for (const unsigned char letter : prior->parameter) hash = 37 * hash + letter;
    bits |= std::uint64_t{1} << hash % 64;
  }
  return bits;
}

// A model's ranges, numbered as they would be if each list of bounds began with the value that
// keeps the fewest points. Every range then comes after those within it.
std::vector<Index> narrowest_first(const FitModel& model) {
  std::vector<Index> ranges = {0};
  for (std::size_t list = 0; list < model.bounds.size(); ++list) {
    const std::vector<double>& values = model.bounds[list];
    if (model.choices_in(list) == 1) continue;
    const double sign = std::ranges::count(model.parts, list, &Part::x_min) > 0 ? -1 : 1;
    std::vector<Index> order(values.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](Index i) { return std::pair(sign * values[i], i); });
    std::vector<Index> longer;
    longer.reserve(ranges.size() * order.size());
    for (const Index range : ranges) {
      for (const Index i : order) longer.push_back(range * std::ssize(values) + i);
    }
    ranges = std::move(longer);
  }
  return ranges;
}

// Where one bound follows another, the range before need not be: both may move the same way.
bool is_within(const FitModel& model, Index range, Index other) {
  const std::vector<double> inner = model.bounds_of(range), outer = model.bounds_of(other);
  return std::ranges::all_of(model.parts, [&](const Part& part) {
    return outer[part.x_min] <= inner[part.x_min] && inner[part.x_max] <= outer[part.x_max];
  });
}

}  // namespace

SearchPlan::SearchPlan(const CandidateFitter& fitter, const FitTable& fits)
    : analysis_(fitter.analysis()),
      candidates_(fitter.candidates()),
      fits_(fits),
      states_(candidates_.size()) {
  if (!analysis_.is_correlated || analysis_.svd_cut > 0) return;
  for (const Ensemble& ensemble : fitter.observations().ensembles) {
    freedom_ += static_cast<double>(std::max<Index>(0, ensemble.samples - 1));
  }
}

void SearchPlan::note(Index row, std::span<const double> record) {
  State& state = states_[row];
  state.nonlinear = static_cast<std::int16_t>(record[TurnRecord::NONLINEAR]);
  if (record[TurnRecord::HAS_ROW] != 0) state.is_flat = record[TurnRecord::IS_FLAT] != 0;
  if (record[TurnRecord::HAS_NEWS] != 0) state.news_round = static_cast<std::int8_t>(round_);
}

std::vector<Turn> SearchPlan::next_round() {
  if (round_ == 0) find_families();
  if (++round_ > MOST_ROUNDS || families_.empty()) return {};
  find_leaders();
  std::vector<Turn> turns;
  // Pages that are reserved and not used cost nothing, whereas growing would copy.
  if (round_ == 1) turns.reserve(fits_.size());
  for (const Family& family : families_) plan_family(family, turns);
  std::ranges::sort(turns, {}, &Turn::row);
  return turns;
}

void SearchPlan::find_families() {
  std::vector<std::uint64_t> names;
  for (Index row = 0; row < fits_.size(); row += model_of(row).ranges()) {
    families_.push_back({row});
  }
  const auto is_linear = [&](const Family& family) { return states_[family.first].nonlinear == 0; };
  if (std::ranges::all_of(families_, is_linear)) return families_.clear();

  names.reserve(families_.size());
  for (const Family& family : families_) {
    names.push_back(bits_of(model_of(family.first).priors_of(candidates_[family.first].variant)));
  }
  const Index count = std::ssize(families_);
  const auto k_of = [&](Index i) { return fits_.values(families_[i].first, FitTable::K); };
  Index poor = 0;
  std::vector<Index> distances(NEARBY_FAMILIES);
  std::iota(distances.begin(), distances.end(), 1);
  for (Index i = 0; i < count; ++i) {
    Index& smaller = families_[i].smaller;
    distances.resize(NEARBY_FAMILIES);
    const FitModel& model = model_of(families_[i].first);
    for (const Index stride : model.strides) distances.push_back(stride * model.variants());
    for (const Index distance : distances) {
      for (const Index other : {i - distance, i + distance}) {
        if (other < 0 || other >= count || (names[other] & ~names[i]) != 0) continue;
        if (k_of(other) < k_of(i) && (smaller < 0 || k_of(other) > k_of(smaller))) smaller = other;
      }
    }
    poor += is_poor(families_[i].first) ? 1 : 0;
  }
  thorough_draws_ = std::clamp<Index>(THOROUGH_DRAWS_IN_ALL / (poor + 1), 2, THOROUGH_DRAWS);
}

void SearchPlan::find_leaders() {
  lowest_scores_.setConstant(INFINITY);
  std::vector<std::pair<double, Index>> best;
  for (Family& family : families_) {
    const Index end = family.first + model_of(family.first).ranges();
    std::pair<double, Index> leader = {INFINITY, -1};
    for (Index row = family.first; row < end; ++row) {
      if (has_failed(row)) continue;
      const Scores scores = scores_at(row, fits_.values(row, FitTable::CHI2));
      lowest_scores_ = lowest_scores_.min(scores);
      leader = std::min(leader, {scores[0], row});
    }
    if (leader.second != family.leader) family.leader_round = round_ - 1;
    family.leader = leader.second;
    if (family.leader < 0) continue;
    best.insert(std::ranges::upper_bound(best, leader), leader);
    if (best.size() > FRONT_RUNNERS) best.pop_back();
  }
  double weights = 0;
  for (Index row = 0; row < fits_.size(); ++row) {
    weights += has_failed(row) ? 0 : std::exp((lowest_scores_[0] - fits_.score(row, BAIC)) / 2);
  }
  heavy_score_ = lowest_scores_[0] - 2 * std::log(HEAVY_WEIGHT * weights);
  front_runners_.clear();
  for (const auto& [score, row] : best) front_runners_.push_back(row);
}

void SearchPlan::plan_family(const Family& family, std::vector<Turn>& turns) {
  if (states_[family.first].nonlinear == 0) return;
  const FitModel& model = model_of(family.first);
  const std::vector<Index> ranges = narrowest_first(model);
  Neighbours neighbours;
  for (Index i = 0; i < std::ssize(ranges); ++i) {
    neighbours.inner.clear();
    neighbours.outer.clear();
    Index stride = std::ssize(ranges);
    for (std::size_t list = 0; list < model.bounds.size(); ++list) {
      const Index choices = model.choices_in(list);
      if (choices == 1) continue;
      stride /= choices;
      const Index place = i / stride % choices;
      if (place > 0) {
        const Index before = ranges[i - stride];
        const bool is_inner = model.follows.empty() || is_within(model, before, ranges[i]);
        (is_inner ? neighbours.inner : neighbours.outer).push_back(family.first + before);
      }
      if (place + 1 < choices) neighbours.outer.push_back(family.first + ranges[i + stride]);
    }
    plan_row(family.first + ranges[i], family, neighbours, turns);
  }
}

void SearchPlan::plan_row(Index row, const Family& family, const Neighbours& neighbours,
                          std::vector<Turn>& turns) {
  State& state = states_[row];
  bound_by_inner_ranges(row, neighbours);
  const double least = std::fmin(state.least_chi2, fits_.values(row, FitTable::CHI2));
  const Scores margins = {SCORE_MARGIN, SCORE_MARGIN, TEMPERED_MARGIN};
  const Scores room = lowest_scores_ + margins - scores_at(row, 0);
  // The χ² of an uncorrelated fit does not bound its criterion.
  const double hopeless_chi2 =
      analysis_.is_correlated ? std::max({room[0], room[1], TEMPERING * room[2]}) : INFINITY;
  state.is_hopeful = least < hopeless_chi2;
  // A poor fit gets no turn until the ranges within it have had theirs.
  if (state.is_waiting && is_poor(row)) return;
  if (!state.is_hopeful && !has_failed(row)) return;

  const bool is_first_hope = state.is_hopeful && !state.has_hoped;
  if (is_first_hope) state.donors_round = 0;
  Turn turn = {.row = row,
               .is_hopeful = state.is_hopeful,
               .hopeless_chi2 = hopeless_chi2,
               .donors = donors_of(row, family, neighbours)};
  // Donors or more patience may mend a fit for far less, so random starts come a turn later.
  const Index draws = state.is_hopeful && !state.has_drawn ? draws_of(row) : 0;
  turn.starts_afresh = is_first_hope && has_failed(row);
  if (!is_first_hope || (turn.donors.empty() && !turn.starts_afresh)) turn.draws = draws;
  turn.persists = is_poor(row);
  state.is_waiting = draws > 0 && is_poor(row) && round_ < PATIENT_ROUNDS;
  if (turn.donors.empty() && turn.draws == 0 && !is_first_hope) return;
  state.has_hoped |= state.is_hopeful;
  state.has_drawn |= turn.draws > 0;
  state.donors_round = static_cast<std::int8_t>(round_);
  turns.push_back(std::move(turn));
}

// A longer range has no lower minimum than one within it. But that one's fit says so only if it is
// good, or has had its random starts.
void SearchPlan::bound_by_inner_ranges(Index row, const Neighbours& neighbours) {
  State& state = states_[row];
  state.least_chi2 = 0;
  state.is_waiting = false;
  for (const Index inner : neighbours.inner) {
    const State& within = states_[inner];
    const bool is_sure = !has_failed(inner) && (within.has_drawn || !is_poor(inner));
    const double least = is_sure ? fits_.values(inner, FitTable::CHI2) : within.least_chi2;
    state.least_chi2 = std::max(state.least_chi2, static_cast<float>(std::min(least, 1e30)));
    state.is_waiting |= within.is_waiting;
  }
}

// Those that have news since the candidate last took donors.
std::vector<Index> SearchPlan::donors_of(Index row, const Family& family,
                                         const Neighbours& neighbours) const {
  std::vector<Index> donors;
  const auto offer = [&](Index donor, int since) {
    if (donor < 0 || donor == row || has_failed(donor)) return;
    if (std::max<int>(since, states_[donor].news_round) < states_[row].donors_round) return;
    if (std::ranges::count(donors, donor) == 0) donors.push_back(donor);
  };
  for (const Index inner : neighbours.inner) offer(inner, 0);
  for (const Index outer : neighbours.outer) offer(outer, 0);
  if (!states_[row].is_hopeful) return donors;
  offer(family.leader, family.leader_round);
  if (family.smaller >= 0) {
    offer(families_[family.smaller].leader, families_[family.smaller].leader_round);
  }
  if (!front_runners_.empty() && (family.leader < 0 || is_poor(family.leader))) {
    offer(front_runners_.front(), 0);
  }
  return donors;
}

Index SearchPlan::draws_of(Index row) const {
  const State& state = states_[row];
  const bool is_front_runner = std::ranges::count(front_runners_, row) > 0;
  const Index light = std::min(DRAWS_PER_PARAMETER * state.nonlinear, MOST_LIGHT_DRAWS);
  const auto scaled = [&](Index draws, double small) {
    const double share = std::min(1.0, std::pow(small / fits_.values(row, FitTable::K), 2));
    return static_cast<Index>(share * static_cast<double>(draws));
  };
  if (!is_poor(row)) {
    if (state.is_flat) return light;
    if (is_front_runner) return scaled(2 * light, SMALL_IF_GOOD);
    const auto values = fits_.values.row(row);
    const bool is_loose =
        values[FitTable::EFFECTIVE_DOF] - values[FitTable::DOF] > LOOSE_PARAMETERS;
    const bool is_heavy = scores_at(row, values[FitTable::CHI2])[0] < heavy_score_;
    return is_loose && is_heavy && state.nonlinear > 1 ? scaled(light, SMALL_IF_GOOD) : 0;
  }
  const Index draws = state.least_chi2 > 0 ? light : thorough_draws_;
  return std::max<Index>(1, scaled(is_front_runner ? THOROUGH_DRAWS : draws, SMALL_IF_POOR));
}

SearchPlan::Scores SearchPlan::scores_at(Index row, double chi2) const {
  const double k = fits_.values(row, FitTable::K), cut = fits_.values(row, FitTable::CUT);
  const double baic = chi2 + penalty(BAIC, analysis_.subset, k, cut, 0);
  const double bpic = chi2 + penalty(BPIC, analysis_.subset, k, cut, 0);
  return Scores(baic, bpic, (baic - 2 * k) / TEMPERING) - 2 * std::log(fits_.probabilities[row]);
}

bool SearchPlan::is_poor(Index row) const {
  if (has_failed(row)) return true;
  const auto values = fits_.values.row(row);
  if (const auto [chi2, dof] = fits_.standard_chi2(row); !analysis_.is_correlated) {
    if (chi2 > dof + POOR_FIT * std::sqrt(2 * dof)) return true;
  }
  const double points = values[FitTable::DOF] + values[FitTable::K];
  const double dof = values[FitTable::DOF];
  const double growth = points >= MANY_POINTS && freedom_ > dof ? freedom_ / (freedom_ - dof) : 1;
  return values[FitTable::CHI2] / growth + values[FitTable::CHI2_PRIOR] >
         points + POOR_FIT * std::sqrt(2 * points * growth);
}

}  // namespace abic::average
