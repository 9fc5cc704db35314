#include "covariance/multistart.h"

#include <algorithm>
#include <limits>
#include <numeric>

#include "abic/core/batch.h"
#include "abic/core/interruption.h"
#include "abic/core/progress.h"

namespace abic::covariance {
namespace {

// A fit has missed if it ends this far above the best minimum.
constexpr double MISS = 1e-4;
// A pilot must see this share of the allowed misses at most, which leaves room for its own chance.
constexpr double MARGIN = 0.25;
// Budgets of about a second each, at 3 GHz: for a model's pilot, and for its fit in `adjust`.
constexpr double PILOT_CYCLES = 3e9;
constexpr double THOROUGH_CYCLES = 3e9;
constexpr double CHEAP_DESCENT = 1e5;
// A pilot tries this many starts first, and then this many for each one that it has chosen.
constexpr Index PILOT_POOL = 16;
constexpr Index POOL_PER_START = 6;
// With more terms than this it comes to try the whole pool.
constexpr Index MANY_TERMS = 48;

double allowed_miss_rate(const Solver& solver) {
  return solver.units().size() <= 8 ? 0.002 : 0.02;
}

Index pilot_pool(const Solver& solver) {
  return std::min(PILOT_POOL, solver.pool_size());
}

// Enough to expect 16 misses at the allowed rate.
Index full_pilot_size(const Solver& solver) {
  return batch_width(static_cast<Index>(16 / allowed_miss_rate(solver)));
}

// A later start wins only by more than rounding, so that one minimum found twice stays as it was.
void keep_lower(Descent& best, const Descent& other) {
  std::vector<Index> winners;
  for (Index sample = 0; sample < best.x.cols(); ++sample) {
    const double objective = other.objective(0, sample);
    if (objective >= best.objective(0, sample) - MISS / 10 || std::isnan(objective)) continue;
    winners.push_back(sample);
    best.objective(0, sample) = objective;
    best.x.col(sample) = other.x.col(sample);
  }
  std::vector<Index> unconverged;
  std::ranges::set_difference(best.unconverged, winners, std::back_inserter(unconverged));
  std::ranges::set_intersection(other.unconverged, winners, std::back_inserter(unconverged));
  std::ranges::sort(unconverged);
  best.unconverged = std::move(unconverged);
}

void try_start(const Solver& solver, Optimizer optimizer, const Matrix& data, Descent start,
               Descent& best) {
  start.known = &best.x;
  keep_lower(best, descend(solver, optimizer, data, std::move(start)));
}

// Picks starts one at a time, each the one that rescues the most samples.
class StartChooser {
 public:
  StartChooser(const Solver& solver, Optimizer optimizer, const Matrix& data,
               std::vector<Matrix> given)
      : solver_(solver),
        optimizer_(optimizer),
        data_(data),
        reached_(Matrix::Zero(solver.units().size(), data.cols()), 0) {
    reached_.objective.setConstant(std::numeric_limits<double>::infinity());
    if (!given.empty()) {
      reached_ = descend_from_each(solver, optimizer, data, data.cols(), std::move(given));
    }
    best_ = reached_.objective;
  }

  Index pool() const { return std::ssize(ends_); }
  const std::vector<Index>& chosen() const { return chosen_; }
  const Descent& reached() const { return reached_; }

  // The SIMD solver finds the best minima, and tells which start is likely to help most.
  void widen_pool(Index size) {
    for (Index number = pool(); number < size; ++number) {
      stage_.reach(number);
      ends_.push_back(descend(solver_, Optimizer::automatic, data_, start(number)).objective);
      best_ = best_.cwiseMin(ends_.back());
      unused_.push_back(number);
    }
  }

  void take_one() {
    if (unused_.empty()) return;
    const auto next =
        std::ranges::min_element(unused_, {}, [&](Index number) { return misses(ends_[number]); });
    if (reached_.objective.allFinite()) {
      try_start(solver_, optimizer_, data_, start(*next), reached_);
    } else {
      keep_lower(reached_, descend(solver_, optimizer_, data_, start(*next)));
    }
    chosen_.push_back(*next);
    unused_.erase(next);
  }

  void take_until(double miss_rate) {
    const auto allowed = static_cast<Index>(miss_rate * static_cast<double>(data_.cols()));
    while (!unused_.empty() && misses(reached_.objective) > allowed) take_one();
  }

 private:
  Descent start(Index number) const {
    return {std::move(solver_.starts(data_, std::span(&number, 1)).front()), data_.cols()};
  }

  Index misses(const Matrix& end) const {
    return (reached_.objective.cwiseMin(end).array() > best_.array() + MISS).count();
  }

  const Solver& solver_;
  Optimizer optimizer_;
  const Matrix& data_;
  Descent reached_;
  // The objective from each start of the pool, and the lowest of all.
  std::vector<Matrix> ends_;
  Matrix best_;
  std::vector<Index> chosen_, unused_;
  Stage stage_{{.unit = "starts of a pilot", .total = solver_.pool_size(), .may_end_sooner = true}};
};

}  // namespace

Descent descend(const Solver& solver, Optimizer optimizer, const Matrix& data, Descent descent,
                Accuracy accuracy) {
  throw_if_stopped();
  if (optimizer == Optimizer::automatic) solver.descend(data, accuracy, descent);
  descend_with_nlopt(solver, data, descent);
  return descent;
}

Descent descend_from_each(const Solver& solver, Optimizer optimizer, const Matrix& data,
                          Index samples, std::vector<Matrix> starts) {
  Descent best = descend(solver, optimizer, data, {std::move(starts.front()), samples});
  for (std::size_t i = 1; i < starts.size(); ++i) {
    try_start(solver, optimizer, data, {std::move(starts[i]), samples}, best);
  }
  return best;
}

Descent descend_thoroughly(const Solver& solver, Optimizer optimizer, const Matrix& data,
                           const std::vector<Matrix>& starts) {
  const Matrix copies = constant_batch(data.col(0), BATCH_STEP);
  // Where a descent takes a noticeable time, starts go a few at a time, and only while they differ.
  const bool is_costly = solver.cost() * static_cast<double>(starts.size()) > THOROUGH_CYCLES;
  const Index round = is_costly ? solver.first_starts() : BATCH_STEP;
  const Index most = is_costly ? std::min<Index>(std::ssize(starts), 24) : std::ssize(starts);
  Vector best = starts.front().col(0);
  double lowest = std::numeric_limits<double>::infinity(), highest = -lowest;
  for (Index first = 0; first < most; first += round) {
    const Index count = std::min(round, most - first);
    Matrix x = constant_batch(best, BATCH_STEP);
    for (Index i = 0; i < count; ++i) x.col(i) = starts[first + i].col(0);
    const Descent ends = descend(solver, optimizer, copies, {x, count});
    for (Index i = 0; i < count; ++i) {
      highest = std::max(highest, ends.objective(0, i));
      if (!(ends.objective(0, i) < lowest)) continue;
      lowest = ends.objective(0, i);
      best = ends.x.col(i);
    }
    if (is_costly && highest < lowest + MISS) break;
  }
  return descend(solver, optimizer, copies, {constant_batch(best, BATCH_STEP), 1},
                 Accuracy::rounding);
}

// NLopt pays for its set-up, and then takes one sample at a time where the solvers take a vector.
// Both coefficients are estimates, like those of Solver::cost().
double descent_cost(const Solver& solver, Optimizer optimizer) {
  return optimizer == Optimizer::automatic ? solver.cost() : 4e4 + 15 * solver.cost();
}

Index pilot_size(const Solver& solver, Optimizer optimizer) {
  // A pool of one leaves no choice. A cheap model's pilot still serves the models that extend it.
  if (solver.pool_size() == 1 && solver.cost() > CHEAP_DESCENT) return 0;
  const bool has_many_terms = solver.units().size() > MANY_TERMS;
  const Index pool = has_many_terms ? solver.pool_size() : pilot_pool(solver);
  const double cost =
      solver.cost() * static_cast<double>(pool) + 3 * descent_cost(solver, optimizer);
  const auto affordable = static_cast<Index>(PILOT_CYCLES / cost) / BATCH_STEP * BATCH_STEP;
  return std::min(full_pilot_size(solver), affordable);
}

Pilot run_pilot(const Solver& solver, Optimizer optimizer, const Matrix& data,
                std::vector<Matrix> given) {
  const bool is_started = !given.empty();
  StartChooser chooser(solver, optimizer, data, std::move(given));
  // The best minima are known only if the pool is much larger than the part of it that is needed.
  Index pool = pilot_pool(solver);
  while (chooser.pool() < pool) {
    chooser.widen_pool(pool);
    chooser.take_until(MARGIN * allowed_miss_rate(solver));
    pool = std::min(POOL_PER_START * std::ssize(chooser.chosen()), solver.pool_size());
  }
  // Where no fit has a finite objective none counts as a miss, but a fit still needs a start.
  if (!is_started && chooser.chosen().empty()) chooser.take_one();
  // A short pilot cannot vouch for the rate, so it adds a start for each factor of four it lacks.
  for (Index size = data.cols(); 2 * size <= full_pilot_size(solver); size *= 4) chooser.take_one();
  return {chooser.chosen(), chooser.reached().x};
}

}  // namespace abic::covariance
