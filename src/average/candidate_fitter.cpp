#include "abic/average/candidate_fitter.h"

#include <algorithm>

#include "abic/average/safe_norm.h"
#include "abic/core/error.h"

namespace abic::average {
namespace {

bool keeps(const Part& part, const std::vector<double>& bounds, const Points& points, Index point) {
  return points.series_of(point) == part.series && bounds[part.x_min] <= points.x(point) &&
         points.x(point) <= bounds[part.x_max];
}

// The points that a range keeps. Those that the first part's x_min can cut come last, by falling x,
// so that raising it leaves a leading block.
std::vector<Index> ordered_points(const FitModel& model, const std::vector<double>& bounds,
                                  const Points& points) {
  std::vector<Index> others, last;
  for (const Part& part : model.parts) {
    for (Index point = 0; point < points.size(); ++point) {
      if (!keeps(part, bounds, points, point)) continue;
      (part.x_min == model.parts.front().x_min ? last : others).push_back(point);
    }
  }
  std::ranges::sort(last, {}, [&](Index point) { return std::pair(-points.x(point), point); });
  last.insert(last.begin(), others.begin(), others.end());
  return last;
}

}  // namespace

std::pair<const Window*, Index> CandidateFitter::kept_points(const Candidate& candidate) {
  const FitModel& model = analysis_.models[candidate.model];
  const Points& points = observations_.points;
  const std::size_t x_min = model.parts.front().x_min;
  if (candidate.model != windows_model_ || stored_ > MOST_STORED) {
    forget_data();
    windows_model_ = candidate.model;
    lowest_x_min_ = std::ranges::min(model.bounds[x_min]);
  }
  std::vector<double> bounds = model.bounds_of(candidate.range);
  // An SVD cut changes the whole matrix, so then each range needs its own factor.
  const bool shares_factor = analysis_.svd_cut == 0;
  // The least and the greatest x that each part keeps. Bounds that keep the same points then find
  // the same window.
  std::vector<double> ends;
  ends.reserve(2 * model.parts.size());
  Index kept = 0;
  for (const Part& part : model.parts) {
    double least = INFINITY, greatest = -INFINITY;
    for (Index point = 0; point < points.size(); ++point) {
      if (!keeps(part, bounds, points, point)) continue;
      ++kept;
      least = std::min(least, points.x(point));
      greatest = std::max(greatest, points.x(point));
    }
    if (least > greatest) {
      throw InputError::at(
          model.place, "model \"{}\" keeps no points of \"{}\" from x_min = {} to x_max = {}",
          model.name, points.series[part.series], bounds[part.x_min], bounds[part.x_max]);
    }
    ends.push_back(shares_factor && part.x_min == x_min ? lowest_x_min_ : least);
    ends.push_back(greatest);
  }
  if (shares_factor) bounds[x_min] = lowest_x_min_;
  auto found = windows_.find(ends);
  if (found == windows_.end()) {
    try {
      Window window(observations_, ordered_points(model, bounds, points), analysis_.svd_cut);
      found = windows_.emplace(ends, std::move(window)).first;
    } catch (const InputError& error) {
      throw InputError::at(model.place, "model \"{}\" on {}: {}", model.name,
                           model.describe_range(bounds), error.what());
    }
    stored_ += found->second.storage();
  }
  return {&found->second, kept};
}

// Writes the formula's mean and standard deviation at each point, in pairs.
void CandidateFitter::estimate(const Formula& formula, const MatrixView& coordinates, double* out) {
  evaluator_.bind(formula, coordinates);
  auto pairs = Matrix::Map(out, coordinates.cols(), 2);
  pairs.col(0) = evaluator_.values(least_squares_.parameters()).transpose();
  const Matrix& covariance_factor = least_squares_.factor().covariance_factor();
  errors_.noalias() = covariance_factor.lazyProduct(evaluator_.jacobian());
  for (Index point = 0; point < pairs.rows(); ++point) {
    pairs(point, 1) = safe_norm(errors_.col(point));
  }
}

// Fills the row from CHI2 on, for the minimum that least_squares_ has found.
Failure CandidateFitter::describe_minimum(const CompiledModel& compiled, const Window& window,
                                          std::span<double> row) {
  const Corrections corrections = least_squares_.corrections();
  if (corrections.failure != Failure::none) return corrections.failure;
  row[FitTable::CHI2] = least_squares_.chi2();
  const double terms[] = {0, corrections.bpic, corrections.ppic};
  for (const Criterion criterion : {BAIC, BPIC, PPIC}) {
    row[Index{FitTable::CRITERIA} + criterion] =
        row[FitTable::CHI2] + terms[criterion] +
        penalty(criterion, analysis_.subset, row[FitTable::K], row[FitTable::CUT],
                observations_.samples);
  }
  double* next = row.data() + FitTable::ESTIMATES;
  for (const Formula& observable : compiled.observables) {
    estimate(observable, window.coordinates().leftCols(1), next);
    if (!std::isfinite(next[0] + next[1])) return Failure::observable_not_finite;
    next += 2;
  }
  if (grid_.cols() > 0) estimate(compiled.formula, grid_, next);
  return Failure::none;
}

void CandidateFitter::fit(const Candidate& candidate, const CompiledModel& compiled,
                          std::span<double> row) {
  const auto [window, kept] = kept_points(candidate);
  row[FitTable::K] = static_cast<double>(compiled.prior_means.size());
  row[FitTable::CUT] = static_cast<double>(observations_.points.size() - kept);
  row[FitTable::DOF] = static_cast<double>(kept) - row[FitTable::K];
  Failure failure = least_squares_.fit(compiled, *window, kept);
  if (failure == Failure::none) failure = describe_minimum(compiled, *window, row);
  row[FitTable::FAILURE] = static_cast<double>(failure);
  if (failure != Failure::none) std::ranges::fill(row.subspan(FitTable::CHI2), NAN);
}

}  // namespace abic::average
