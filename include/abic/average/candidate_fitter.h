// The fit of one candidate: its points, its minimum, its criteria and its estimates.
#pragma once

#include <map>
#include <span>

#include "abic/average/fits.h"

namespace abic::average {

// Fits candidates to one data set, and fills their rows of a FitTable.
class CandidateFitter {
 public:
  // The numbers that the kept windows may hold before they are dropped: 256 MB.
  static constexpr Index MOST_STORED = 32'000'000;

  // `grid` has coordinates as Points has them. All three must outlive the fitter.
  CandidateFitter(const Analysis& analysis, const Observations& observations, const Matrix& grid)
      : analysis_(analysis), observations_(observations), grid_(grid) {}

  // Throws InputError if the candidate keeps no points, or their covariance is singular.
  void fit(const Candidate& candidate, const CompiledModel& compiled, std::span<double> row);
  // Throws as fit() would.
  void check_range(const Candidate& candidate) { kept_points(candidate); }
  // Call this when the observations have changed.
  void forget_data() {
    windows_.clear();
    stored_ = 0;
  }

 private:
  // A window that begins with the candidate's points, and their number.
  std::pair<const Window*, Index> kept_points(const Candidate& candidate);
  Failure describe_minimum(const CompiledModel& compiled, const Window& window,
                           std::span<double> row);
  void estimate(const Formula& formula, const MatrixView& coordinates, double* out);

  const Analysis& analysis_;
  const Observations& observations_;
  const Matrix& grid_;
  LeastSquares least_squares_;
  Evaluator evaluator_;
  // Independent errors of some estimates, one estimate to a column.
  Matrix errors_;
  // The windows of one model, by their bounds.
  std::map<std::vector<double>, Window> windows_;
  Index windows_model_ = -1;
  double lowest_x_min_ = 0;
  // The numbers that windows_ holds.
  Index stored_ = 0;
};

}  // namespace abic::average
