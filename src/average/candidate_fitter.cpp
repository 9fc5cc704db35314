#include "abic/average/candidate_fitter.h"

#include <algorithm>
#include <limits>
#include <tuple>

#include "abic/average/uncorrelated.h"
#include "abic/core/batch.h"
#include "abic/core/error.h"
#include "abic/core/limits.h"
#include "abic/core/safe_norm.h"

namespace abic::average {
namespace {

// Compiled formulas are kept for the later passes up to about 12 MB. Beside its steps, each takes
// as much memory as this many more.
constexpr Index STEPS_TO_KEEP = 500'000;
constexpr Index STEPS_PER_FORMULA = 20;
// Models often have the same ranges, so a few megabytes of windows stay from one to the next.
constexpr Index MOST_STORED_ACROSS_MODELS = 500'000;
// A core of fewer points saves less than its second product costs.
constexpr Index FEWEST_IN_CORE = 128;
// Above this, the width that stands in for a flat prior would show in a parameter's error.
constexpr double UNDETERMINED_SD = 1e-8 * FLAT_WIDTH;

bool keeps(const Part& part, const std::vector<double>& bounds, const Points& points, Index point) {
  return points.series_of(point) == part.series && bounds[part.x_min] <= points.x(point) &&
         points.x(point) <= bounds[part.x_max] && !part.drops(point);
}

// The points that a range keeps. Those that the sliding bound can cut come last, in the order in
// which it lets them in, so that moving it leaves a leading block.
std::vector<Index> ordered_points(const FitModel& model, const std::vector<double>& bounds,
                                  const SlidingBound& sliding, const Points& points) {
  std::vector<Index> others, last;
  for (const Part& part : model.parts) {
    for (Index point = 0; point < points.size(); ++point) {
      if (keeps(part, bounds, points, point)) (sliding.cuts(part) ? last : others).push_back(point);
    }
  }
  const double sign = sliding.is_x_max ? 1 : -1;
  std::ranges::sort(last, {},
                    [&](Index point) { return std::pair(sign * points.x(point), point); });
  last.insert(last.begin(), others.begin(), others.end());
  return last;
}

}  // namespace

double Estimates::sd(Index point) const {
  return safe_norm(errors.col(point));
}

void Estimates::write_pairs(std::span<double> pairs) const {
  for (Index point = 0; point < means.size(); ++point) {
    pairs[2 * point] = means[point];
    pairs[2 * point + 1] = sd(point);
  }
}

const Estimates& Minimum::estimate(const Formula& formula, const MatrixView& coordinates) const {
  evaluator.bind(formula, coordinates);
  estimates.means = evaluator.values(fit.parameters()).transpose();
  estimates.steps.noalias() = fit.factor().covariance_factor().lazyProduct(evaluator.jacobian());
  find_errors(estimates.steps, estimates.errors);
  return estimates;
}

void Minimum::find_errors(const MatrixView& steps, Matrix& errors) const {
  if (window.is_correlated()) {
    errors = steps;
    return;
  }
  if (sandwich_at.size() == 0 || sandwich_at != fit.parameters()) {
    sandwich = sandwich_root(window.left_out_correlation(points), fit.factor());
    sandwich_at = fit.parameters();
  }
  errors.noalias() = sandwich.lazyProduct(steps);
}

const Estimates& Minimum::observable(Index which) const {
  return estimate(model.observables[which], window.coordinates().leftCols(1));
}

KeptPoints::KeptPoints(const FitModel& model, const std::vector<double>& bounds,
                       const Points& points) {
  parts.reserve(model.parts.size());
  for (const Part& part : model.parts) {
    double least = INFINITY, greatest = -INFINITY;
    for (Index point = 0; point < points.size(); ++point) {
      if (!keeps(part, bounds, points, point)) continue;
      ++count;
      least = std::min(least, points.x(point));
      greatest = std::max(greatest, points.x(point));
    }
    if (least > greatest) {
      throw InputError::at(model.place,
                           "model \"{}\" keeps no points of \"{}\" from x_min = {} to x_max = {}{}",
                           model.name, points.series[part.series], bounds[part.x_min],
                           bounds[part.x_max], part.dropped.empty() ? "" : " that meet \"keep\"");
    }
    parts.push_back({static_cast<double>(part.series), least, greatest});
    for (const Index point : part.dropped) {
      if (least <= points.x(point) && points.x(point) <= greatest) dropped.push_back(point);
    }
  }
  std::ranges::sort(dropped);
}

bool KeptPoints::operator<(const KeptPoints& other) const {
  return std::tie(parts, dropped) < std::tie(other.parts, other.dropped);
}

bool KeptPoints::contains(const Points& points, Index point) const {
  if (std::ranges::binary_search(dropped, point)) return false;
  return std::ranges::any_of(parts, [&](const std::array<double, 3>& part) {
    const auto [series, least, greatest] = part;
    return series == static_cast<double>(points.series_of(point)) && least <= points.x(point) &&
           points.x(point) <= greatest;
  });
}

SlidingBound SlidingBound::of(const FitModel& model) {
  const Part& first = model.parts.front();
  const std::vector<double>& x_min = model.bounds[first.x_min];
  const std::vector<double>& x_max = model.bounds[first.x_max];
  if (x_max.size() > x_min.size()) return {first.x_max, true, std::ranges::max(x_max)};
  return {first.x_min, false, std::ranges::min(x_min)};
}

std::vector<Index> core_points(const Analysis& analysis, const FitModel& model,
                               const Points& points) {
  if (points.size() <= FEWEST_IN_CORE || model.ranges() == 1) return {};
  if (analysis.svd_cut > 0 || !analysis.is_correlated) return {};
  std::vector<double> narrowest(model.bounds.size());
  for (const Part& part : model.parts) {
    narrowest[part.x_min] = std::ranges::max(model.bounds[part.x_min]);
    narrowest[part.x_max] = std::ranges::min(model.bounds[part.x_max]);
  }
  std::vector<Index> core = ordered_points(model, narrowest, SlidingBound::of(model), points);
  const Index size = (std::ssize(core) - 1) / BATCH_STEP * BATCH_STEP;
  core.resize(size < FEWEST_IN_CORE ? 0 : size);
  return core;
}

CandidateFitter::CandidateFitter(const Analysis& analysis, const Observations& observations)
    : analysis_(analysis),
      observations_(observations),
      candidates_(analysis.candidates()),
      steps_to_keep_(STEPS_TO_KEEP) {}

void CandidateFitter::prepare_for_many() {
  steps_to_keep_ = std::numeric_limits<Index>::max();
  Index steps = 0;
  for (const Candidate& candidate : candidates_) {
    if (candidate.range != 0) continue;
    steps += compiled(candidate).formula.steps();
    if (steps > limits::CLOSURE_STEPS) {
      throw InputError::at(analysis_.models[candidate.model].place,
                           "the formulas so far take more than the limit of {} steps",
                           limits::CLOSURE_STEPS);
    }
  }
  for (const Candidate& candidate : candidates_) {
    if (candidate.variant == 0) window_of(candidate);
  }
}

void CandidateFitter::forget_data() {
  windows_.clear();
  cores_.clear();
  core_ = nullptr;
  last_model_ = -1;
  stored_ = 0;
}

Minimum CandidateFitter::bind(Index row) {
  CompiledModel& model = compiled(candidates_[row]);
  model.prior_means.tail(observations_.inputs.size()) = observations_.inputs;
  const auto [window, points] = window_of(candidates_[row]);
  least_squares_.bind(model, *window, points);
  return {row, model, *window, points, least_squares_, evaluator_, estimates_};
}

CompiledModel& CandidateFitter::compiled(const Candidate& candidate) {
  const Variant variant = {candidate.model, candidate.variant};
  if (const auto found = compiled_.find(variant); found != compiled_.end()) return found->second;

  CompiledModel model = CompiledModel::of(analysis_, candidate, observations_.points.variables);
  const Index steps = model.formula.steps();
  if (passing_) compiled_.erase(*passing_);
  kept_steps_ += steps + STEPS_PER_FORMULA * (1 + std::ssize(model.observables));
  if (kept_steps_ > steps_to_keep_) passing_ = variant;
  return compiled_.emplace(variant, std::move(model)).first->second;
}

void CandidateFitter::turn_to(const FitModel& model) {
  const std::vector<Index> points = core_points(analysis_, model, observations_.points);
  const bool keeps_core = core_ && core_->points() == points;
  if (stored_ > MOST_STORED_ACROSS_MODELS && !keeps_core) forget_data();
  sliding_ = SlidingBound::of(model);
  const auto [found, is_new] = cores_.try_emplace(points);
  if (is_new && !points.empty()) {
    found->second = Window::core_of(observations_, points);
    if (found->second) stored_ += found->second->storage();
  }
  core_ = found->second;
}

Window CandidateFitter::window_with(std::vector<Index> points) const {
  if (!core_) return {observations_, std::move(points), analysis_.svd_cut, analysis_.is_correlated};
  std::vector<bool> is_in_core(observations_.points.size());
  for (const Index point : core_->points()) is_in_core[point] = true;
  std::erase_if(points, [&](Index point) { return is_in_core[point]; });
  return {observations_, core_, points};
}

std::pair<const Window*, Index> CandidateFitter::window_of(const Candidate& candidate) {
  const FitModel& model = analysis_.models[candidate.model];
  if (candidate.model != last_model_) {
    turn_to(model);
    last_model_ = candidate.model;
  } else if (stored_ > MOST_STORED) {
    windows_.clear();
    stored_ = 0;
  }

  std::vector<double> bounds = model.bounds_of(candidate.range);
  KeptPoints kept(model, bounds, observations_.points);
  // An SVD cut changes the whole matrix, so then each range needs its own factor.
  const bool shares_factor = analysis_.svd_cut == 0 && model.has_plain_ranges();
  if (shares_factor) bounds[sliding_.list] = sliding_.widest;
  for (std::size_t i = 0; i < model.parts.size(); ++i) {
    if (!sliding_.cuts(model.parts[i])) continue;
    auto& [series, least, greatest] = kept.parts[i];
    if (shares_factor) (sliding_.is_x_max ? greatest : least) = sliding_.widest;
    // These parts come last in the window, so it is another one if other parts do, or if
    // their points are in the other order.
    series = (sliding_.is_x_max ? -0.5 : -1) - series;
  }
  const Index count = kept.count;
  std::pair key(core_.get(), std::move(kept));
  auto found = windows_.find(key);
  if (found == windows_.end()) {
    try {
      Window window = window_with(ordered_points(model, bounds, sliding_, observations_.points));
      if (const Inputs& inputs = analysis_.inputs; !inputs.shifts.empty()) {
        window.set_coordinates(inputs.with_loadings(observations_.points.coordinates));
      }
      found = windows_.emplace(std::move(key), std::move(window)).first;
    } catch (const InputError& error) {
      throw InputError::at(model.place, "model \"{}\" on {}: {}", model.name,
                           model.describe_range(bounds), error.what());
    }
    stored_ += found->second.storage();
  }
  return {&found->second, count};
}

// These two fill the row from EFFECTIVE_DOF to the criteria.
Failure CandidateFitter::judge_correlated(const Minimum& minimum, std::span<double> row) const {
  LeastSquares& fit = minimum.fit;
  const Corrections corrections = fit.corrections();
  if (corrections.failure != Failure::none) return corrections.failure;
  row[FitTable::EFFECTIVE_DOF] =
      std::max(0.0, row[FitTable::DOF] + fit.factor().prior_trace(minimum.model.k()));
  row[FitTable::CHI2_UNIT] = 1;
  row[FitTable::LOG_EVIDENCE] = minimum.model.flat.empty() ? fit.log_evidence() : NAN;
  const double terms[] = {0, corrections.bpic, corrections.ppic};
  for (const Criterion criterion : {BAIC, BPIC, PPIC}) {
    double charge = penalty(criterion, analysis_.subset, row[FitTable::K], 0, 1);
    for (std::size_t i = 0; i < observations_.ensembles.size(); ++i) {
      const auto [first, end] = observations_.ensembles[i].points;
      const WindowPart& part = minimum.window.parts()[i];
      const Index cut =
          std::min(end, observations_.points.size()) - first - part.among(minimum.points).size();
      charge += penalty(criterion, analysis_.subset, 0, static_cast<double>(cut), part.samples);
    }
    row[Index{FitTable::CRITERIA} + criterion] = row[FitTable::CHI2] + terms[criterion] + charge;
  }
  return Failure::none;
}

void CandidateFitter::judge_uncorrelated(const Minimum& minimum, std::span<double> row) const {
  const JacobianFactor& factor = minimum.fit.factor();
  const auto [mean, unit] = expected_chi2(minimum.window.left_out_correlation(minimum.points),
                                          factor, minimum.model.inputs);
  std::ranges::fill(row.subspan(FitTable::EFFECTIVE_DOF), NAN);
  row[FitTable::EFFECTIVE_DOF] = mean;
  row[FitTable::CHI2_UNIT] = unit;
  // The degrees of freedom that correlations take from χ² are charged as parameters are.
  const double lost = row[FitTable::DOF] + factor.prior_trace(minimum.model.k()) - mean / unit;
  row[FitTable::CRITERIA] =
      row[FitTable::CHI2] / unit + 2 * lost +
      penalty(BAIC, analysis_.subset, row[FitTable::K], row[FitTable::CUT], 0);
}

// Fills the row from CHI2 on.
Failure CandidateFitter::describe(const Minimum& minimum, std::span<double> row) const {
  for (const Index a : minimum.model.flat) {
    const double sd = safe_norm(minimum.fit.factor().covariance_factor().col(a));
    if (sd > UNDETERMINED_SD) return Failure::undetermined;
  }
  row[FitTable::CHI2] = minimum.fit.chi2();
  row[FitTable::CHI2_PRIOR] = minimum.fit.prior_chi2();
  // An offset that all residuals share counts as one term.
  const auto r = minimum.fit.data_residuals();
  row[FitTable::LARGEST_TERM] = std::max(r.cwiseAbs2().maxCoeff(), r.sum() * r.mean());
  if (!analysis_.is_correlated) {
    judge_uncorrelated(minimum, row);
  } else if (const Failure failure = judge_correlated(minimum, row); failure != Failure::none) {
    return failure;
  }
  for (Index i = 0; i < std::ssize(minimum.model.observables); ++i) {
    const std::span<double> pair = row.subspan(FitTable::columns_for(i), 2);
    minimum.observable(i).write_pairs(pair);
    if (!std::isfinite(pair[0] + pair[1])) return Failure::observable_not_finite;
  }
  return Failure::none;
}

void CandidateFitter::fill_row(const Minimum& minimum, Failure failure,
                               std::span<double> row) const {
  row[FitTable::K] = static_cast<double>(minimum.model.k());
  row[FitTable::CUT] = static_cast<double>(observations_.points.size() - minimum.points);
  row[FitTable::DOF] = static_cast<double>(minimum.points) - row[FitTable::K];
  row[FitTable::RAISED_MODES] = static_cast<double>(minimum.window.raised_modes());
  if (failure == Failure::none) failure = describe(minimum, row);
  row[FitTable::FAILURE] = static_cast<double>(failure);
  if (failure != Failure::none) std::ranges::fill(row.subspan(FitTable::CHI2), NAN);
}

}  // namespace abic::average
