// The fits of all candidates, and their weighted averages.
#pragma once

#include <span>

#include "abic/average/least_squares.h"
#include "abic/runner/ranks.h"

namespace abic::average {

// An average and the parts of its error.
struct Average {
  double mean = 0;
  double statistical = 0;
  double systematic = 0;

  double total() const { return std::hypot(statistical, systematic); }
};

// One row for each candidate. A failed fit has NaN from CHI2 on.
struct FitTable {
  // The criteria take three columns. Each estimate then takes two, for its mean and its standard
  // deviation: first the observables, and then the function at each point of a grid.
  enum Column : Index { FAILURE, K, CUT, DOF, CHI2, CRITERIA, ESTIMATES = CRITERIA + 3 };

  static Index columns_for(Index estimates) { return ESTIMATES + 2 * estimates; }

  Failure failure(Index row) const { return static_cast<Failure>(values(row, FAILURE)); }
  Index failures() const { return (values.col(FAILURE).array() != 0).count(); }
  double mean(Index row, Index estimate) const { return values(row, columns_for(estimate)); }
  double sd(Index row, Index estimate) const { return values(row, columns_for(estimate) + 1); }

  // Failed fits get none. At least one must have succeeded.
  Vector weights(Criterion criterion) const;
  // Of every estimate.
  std::vector<Average> averages(const Vector& weights) const;

  Matrix values;
  // The prior probability of each candidate, in any units.
  Vector probabilities;
};

// A criterion's charge for the parameters and for the points that are cut.
double penalty(Criterion criterion, Subset subset, double k, double cut, Index samples);

// Fits candidates to one data set, and fills their rows of a FitTable.
class CandidateFitter {
 public:
  // `grid` has coordinates as Points has them. All three must outlive the fitter.
  CandidateFitter(const Analysis& analysis, const Observations& observations, const Matrix& grid)
      : analysis_(analysis), observations_(observations), grid_(grid) {}

  // Throws InputError if the candidate keeps no points, or their covariance is singular.
  void fit(const Candidate& candidate, const CompiledModel& compiled, std::span<double> row);
  // Throws as fit() would.
  void check_range(const Candidate& candidate) { kept_points(candidate); }
  // Call this when the observations have changed.
  void forget_data() { windows_.clear(), stored_ = 0; }

 private:
  std::pair<const Window*, Index> kept_points(const Candidate& candidate);
  void estimate(const Formula& formula, const MatrixView& coordinates, const Matrix& root,
                double* out);

  const Analysis& analysis_;
  const Observations& observations_;
  const Matrix& grid_;
  LeastSquares least_squares_;
  Evaluator evaluator_;
  // Those of one model, by their bounds.
  std::map<std::vector<double>, Window> windows_;
  Index windows_model_ = -1;
  double lowest_x_min_ = 0;
  Index stored_ = 0;
};

// Every rank calls this, and the root gets the table, with the same bits on any number of ranks.
FitTable fit_candidates(const runner::Ranks& ranks, const Analysis& analysis,
                        const Observations& observations, const Matrix& grid);

}  // namespace abic::average
