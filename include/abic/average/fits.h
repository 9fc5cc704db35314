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

// Every rank calls this, and the root gets the table, with the same bits on any number of ranks.
FitTable fit_candidates(const runner::Ranks& ranks, const Analysis& analysis,
                        const Observations& observations, const Matrix& grid);

}  // namespace abic::average
