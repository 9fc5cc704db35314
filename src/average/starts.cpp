#include "abic/average/starts.h"

#include <algorithm>
#include <array>
#include <utility>

#include "abic/core/random.h"

namespace abic::average {
namespace {

// A descent is given up after so many evaluations of the formula, and so many more for each
// parameter; most take 5 to 30. It goes on if it is by then well below the best minimum or a likely
// rival, and either still falling or low enough to carry weight.
constexpr int BRIEF_PATIENCE = 50;
constexpr int PATIENCE_PER_PARAMETER = 3;
// Values of χ² + χ²_prior are well apart if they differ by this share of the higher.
constexpr double WELL_APART = 0.002;

// A minimum must be lower by this much to replace an earlier one, so that of two equal ones the
// first stays.
constexpr double CLEARLY_LOWER = 1e-6;
// A minimum that rounding spoils may still be the true one, and one less than this below it cannot
// stand in.
constexpr double SPOILT_MARGIN = 1;
// A rival is less than this above the best minimum, and some observable differs by this many
// standard deviations of either. One that is higher must also have these odds.
constexpr double RIVAL_GAP = 10;
constexpr double RIVAL_DISTANCE = 2;
constexpr double LEAST_RIVAL_ODDS = 0.05;
// The lowest minimum can be a needle with next to no posterior probability, as where a state with
// no amplitude takes the place of the ground state and fits a little noise. So a minimum is passed
// over if one within RIVAL_GAP is this many times as probable, and rules out its value of an
// observable by this many standard deviations.
constexpr double DECISIVE_ODDS = 3;
constexpr double DECISIVE_DISTANCE = 10;

// Each further minimum that a turn finds earns it as many random starts again, up to this factor.
constexpr Index MOST_DRAW_FACTOR = 4;
// A start is the lowest of up to this many draws, which cost far less than a descent.
constexpr Index MOST_SCREENED = 8;
// In widths of the prior. A vague one may reach far into overflow, and a narrow one may be wrong.
constexpr std::array REACHES = {1.0, 0.1, 1.0, 2.0, 1.0, 0.01, 1.0, 0.001};

bool is_well_below(double objective, double other) {
  return objective < (1 - WELL_APART) * other;
}

struct Found {
  // χ² + χ²_prior.
  double objective = 0;
  double log_evidence = 0;
  // The observables' means and standard deviations.
  Vector means;
  Vector sds;

  // Of each observable at another minimum, in this one's standard deviations.
  Vector distances_to(const Found& other) const {
    const Vector ratios = (other.means - means).cwiseAbs().cwiseQuotient(sds);
    return ratios.array().isNaN().select(0, ratios);
  }
  bool overrules(const Found& other) const {
    return objective < other.objective + RIVAL_GAP &&
           log_evidence > other.log_evidence + std::log(DECISIVE_ODDS) &&
           distances_to(other).maxCoeff() > DECISIVE_DISTANCE;
  }
};

class Explorer {
 public:
  Explorer(const Turn& turn, CandidateFitter& fitter, const TurnRecord& layout,
           std::span<double> record)
      : turn_(turn),
        fitter_(fitter),
        layout_(layout),
        record_(record),
        here_(fitter.bind(turn.row)),
        model_(here_.model),
        fit_(here_.fit) {
    std::ranges::fill(record.first(TurnRecord::FIELDS), 0);
    record[TurnRecord::NONLINEAR] =
        static_cast<double>(model_.prior_means.size() - std::ssize(model_.linear));
  }

  void recall(const Minima& minima) {
    const auto [best, rival, likeliest] = minima[turn_.row];
    had_rival_ = rival != Minima::NONE;
    for (const Minima::Position position : {best, rival, likeliest}) {
      if (position == Minima::NONE) continue;
      fit_.return_to(minima.parameters(position));
      remember(minima.objective(position));
    }
    had_best_ = best != Minima::NONE;
    if (had_best_) best_ = 0;
  }

  void start_afresh() {
    if (model_.start.size() > 0) descend(model_.start);
    descend(model_.prior_means);
  }

  void start_from(const Candidate& donor, const Vector& parameters) {
    const Candidate& own = fitter_.candidates()[turn_.row];
    if (donor.model == own.model && donor.variant == own.variant) return descend(parameters);
    const std::vector<FitModel>& models = fitter_.analysis().models;
    const auto theirs = models[donor.model].priors_of(donor.variant);
    const auto ours = models[own.model].priors_of(own.variant);
    Vector start = model_.prior_means;
    for (Index a = 0; a < start.size(); ++a) {
      const auto match = std::ranges::find(theirs, ours[a]->parameter, &GaussianPrior::parameter);
      if (match == theirs.end()) continue;
      const bool is_log = ours[a]->kind == PriorKind::log_normal;
      if (is_log == ((*match)->kind == PriorKind::log_normal)) {
        start[a] = parameters[match - theirs.begin()];
      }
    }
    fit_.solve_linear(start);
    descend(start);
  }

  void start_at_random() {
    const Index known = std::max<Index>(1, levels_);
    const auto factor = [&] {
      if (!turn_.persists) return Index{1};
      if (best_ < 0) return MOST_DRAW_FACTOR;
      return std::min(1 + levels_ - known, MOST_DRAW_FACTOR);
    };
    for (Index number = 0; number < turn_.draws * factor(); ++number) {
      Vector start;
      double lowest = INFINITY;
      for (Index i = 0; i < std::min(1 + number / 2, MOST_SCREENED); ++i) {
        Vector drawn = draw(number, i);
        const double objective = fit_.solve_linear(drawn);
        if (!(objective < lowest)) continue;
        lowest = objective;
        start = std::move(drawn);
      }
      if (lowest < INFINITY) descend(start);
    }
  }

  // A formula may be even in a parameter, and then only the prior tells two minima apart.
  void start_from_mirrors() {
    for (Index a = 0; best_ >= 0 && a < model_.k(); ++a) {
      if (std::ranges::binary_search(model_.linear, a)) continue;
      Vector start = bowls_[best_].parameters;
      start[a] = -start[a];
      const double objective = fit_.objective_at(start);
      const bool is_below = objective < found_[best_].objective - CLEARLY_LOWER;
      if (is_below || could_be_rival(start, objective)) descend(start);
    }
  }

  void finish() {
    layout_.best(record_)[0] = layout_.rival(record_)[0] = layout_.likeliest(record_)[0] = NAN;
    if (best_ < 0) return;
    const Index rival = heaviest_rival();
    const Index likeliest =
        std::ranges::max_element(found_, {}, &Found::log_evidence) - found_.begin();
    const bool is_as_before = had_best_ && best_ == 0 && rival == (had_rival_ ? 1 : -1);
    record_[TurnRecord::HAS_NEWS] = is_as_before ? 0 : 1;
    const auto write = [&](Index i, std::span<double> entry) {
      Minima::write_entry(found_[i].objective, bowls_[i].parameters, entry);
    };
    write(best_, layout_.best(record_));
    if (likeliest != best_ && likeliest != rival) write(likeliest, layout_.likeliest(record_));
    if (rival < 0) return;
    const Found& other = found_[rival];
    write(rival, layout_.rival(record_));
    Index observable = 0;
    found_[best_].distances_to(other).maxCoeff(&observable);
    record_[TurnRecord::RIVAL_SHARE] =
        1 / (1 + std::exp(found_[best_].log_evidence - other.log_evidence));
    record_[TurnRecord::RIVAL_OBSERVABLE] = static_cast<double>(observable);
    record_[TurnRecord::RIVAL_VALUE] = other.means[observable];
    record_[TurnRecord::RIVAL_IS_LOWER] = is_lower(rival, best_) ? 1 : 0;
  }

 private:
  Failure descend_while_promising(const Vector& start) {
    const int brief = BRIEF_PATIENCE + PATIENCE_PER_PARAMETER * static_cast<int>(start.size());
    Failure failure = fit_.descend_from(start, {brief, bowls_});
    double last = INFINITY;
    while (turn_.is_hopeful && failure == Failure::no_convergence && !fit_.is_in(bowls_)) {
      const Vector reached = fit_.parameters();
      const double objective = fit_.objective_at(reached);
      if (best_ >= 0 && !is_well_below(objective, found_[best_].objective) &&
          !could_be_rival(reached, objective)) {
        break;
      }
      if (fit_.chi2() < turn_.hopeless_chi2) return fit_.descend_from(reached, {.known = bowls_});
      if (!is_well_below(objective, std::exchange(last, objective))) return Failure::hopeless;
      failure = fit_.descend_from(reached, {brief, bowls_});
    }
    return failure;
  }

  void descend(const Vector& start) {
    Failure failure = descend_while_promising(start);
    const bool is_spoilt =
        failure == Failure::data_too_precise || failure == Failure::ill_conditioned;
    if (failure != Failure::none && !is_spoilt) {
      // The cause that is reported is that of the first start.
      if (best_ < 0 && turn_.starts_afresh && record_[TurnRecord::HAS_ROW] == 0) fill_row(failure);
      return;
    }
    if (fit_.is_in(bowls_)) return;
    const double objective = fit_.objective() - (is_spoilt ? SPOILT_MARGIN : 0);
    if (is_spoilt && best_ >= 0 && fit_.objective() > found_[best_].objective) return;
    remember(objective);
    const Index best = lowest_not_overruled();
    if (best == best_) return;
    best_ = best;
    if (best_ + 1 < std::ssize(found_)) failure = fit_.descend_from(bowls_[best_].parameters);
    record_[TurnRecord::IS_FLAT] = failure == Failure::none && fit_.is_on_flat_spot() ? 1 : 0;
    fill_row(failure);
  }

  bool is_lower(Index one, Index other) const {
    return found_[one].objective < found_[other].objective - CLEARLY_LOWER;
  }

  Index lowest_not_overruled() const {
    Index best = -1;
    for (Index i = 0; i < std::ssize(found_); ++i) {
      if (best >= 0 && !is_lower(i, best)) continue;
      const auto overrules = [&](const Found& other) { return other.overrules(found_[i]); };
      if (std::ranges::none_of(found_, overrules)) best = i;
    }
    return best;
  }

  void fill_row(Failure failure) {
    fitter_.fill_row(here_, failure, layout_.row(record_));
    record_[TurnRecord::HAS_ROW] = 1;
  }

  void remember(double objective) {
    const auto is_apart = [&](const Found& other) {
      return is_well_below(objective, other.objective) || is_well_below(other.objective, objective);
    };
    levels_ += std::ranges::all_of(found_, is_apart) ? 1 : 0;
    bowls_.push_back(fit_.bowl());
    found_.push_back(observed(objective));
  }

  // The fit as it stands.
  Found observed(double objective) const {
    const Index count = std::ssize(model_.observables);
    Found found = {objective, fit_.log_evidence(), Vector(count), Vector(count)};
    for (Index i = 0; i < count; ++i) {
      const Estimates& estimate = here_.observable(i);
      found.means[i] = estimate.means[0];
      found.sds[i] = estimate.sd(0);
    }
    return found;
  }

  bool differs(const Found& other) const {
    const Found& best = found_[best_];
    return best.distances_to(other).cwiseMax(other.distances_to(best)).maxCoeff() > RIVAL_DISTANCE;
  }

  bool could_be_rival(const Vector& parameters, double objective) {
    if (!(objective < found_[best_].objective + RIVAL_GAP)) return false;
    fit_.return_to(parameters);
    return differs(observed(objective));
  }

  Index heaviest_rival() const {
    Index rival = -1;
    for (Index i = 0; i < std::ssize(found_); ++i) {
      const Found& other = found_[i];
      if (i == best_ || other.objective > found_[best_].objective + RIVAL_GAP) continue;
      const double odds = std::exp(other.log_evidence - found_[best_].log_evidence);
      if (!differs(other) || (odds < LEAST_RIVAL_ODDS && !is_lower(i, best_))) continue;
      if (rival < 0 || other.log_evidence > found_[rival].log_evidence + CLEARLY_LOWER) rival = i;
    }
    return rival;
  }

  // The first start is the prior means, for solve_linear(). Other even ones come from the priors.
  // Odd ones keep about half of the best minimum, since with many parameters most of it is likely
  // to be right. The seed is the number of points, so that neighbouring ranges try different
  // starts, and a candidate's do not depend on the rest of the job.
  Vector draw(Index number, Index trial) const {
    if (number == 0 && !model_.linear.empty()) return model_.prior_means;
    const Index count = model_.prior_means.size();
    const RandomStream stream = {static_cast<std::uint64_t>(here_.points), Purpose::starts};
    const Vector normals = stream.normals(number * MOST_SCREENED + trial, 2 * count);
    const double reach = REACHES[(number / 2 + trial) % REACHES.size()];
    Vector start = model_.prior_means + reach * model_.scales.cwiseProduct(normals.head(count));
    if (number % 2 == 0 || best_ < 0 || record_[TurnRecord::NONLINEAR] < 2) return start;
    return (normals.tail(count).array() > 0).select(start, bowls_[best_].parameters);
  }

  const Turn& turn_;
  CandidateFitter& fitter_;
  const TurnRecord& layout_;
  std::span<double> record_;
  const Minimum here_;
  const CompiledModel& model_;
  LeastSquares& fit_;
  // The distinct minima, beginning with those of earlier turns: the best, and then its rival.
  std::vector<Found> found_;
  std::vector<Bowl> bowls_;
  bool had_best_ = false;
  bool had_rival_ = false;
  Index best_ = -1;
  // How many of them are well apart.
  Index levels_ = 0;
};

}  // namespace

TurnRecord::TurnRecord(const Analysis& analysis)
    : row_size_(FitTable::columns_for(std::ssize(analysis.observables))),
      entry_size_(Minima::entry_size(analysis.most_parameters())) {}

void take_turn(const Turn& turn, const Minima& minima, CandidateFitter& fitter,
               const TurnRecord& layout, std::span<double> record) {
  Explorer explorer(turn, fitter, layout, record);
  explorer.recall(minima);
  if (turn.starts_afresh) explorer.start_afresh();
  for (const Index donor : turn.donors) {
    const Minima::Position best = minima[donor].best;
    for (const Minima::Position position : {best, minima[donor].rival}) {
      if (position == Minima::NONE) continue;
      // A rival that was passed over is no use to others.
      if (minima.objective(position) < minima.objective(best) - CLEARLY_LOWER) continue;
      explorer.start_from(fitter.candidates()[donor], minima.parameters(position));
    }
  }
  explorer.start_at_random();
  if (turn.is_hopeful) explorer.start_from_mirrors();
  explorer.finish();
}

}  // namespace abic::average
