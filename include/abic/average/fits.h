// The table of all candidates' fits, and the penalties in their criteria.
#pragma once

#include <span>

#include "abic/average/least_squares.h"

namespace abic::average {

// One row for each candidate. A failed fit has NaN from CHI2 on.
struct FitTable {
  // The criteria take three columns. Each estimate then takes two, for its mean and its standard
  // deviation. The table keeps the estimates of the observables. A row as it comes from a fit goes
  // on with those of the function, at each point of a grid.
  enum Column : Index { FAILURE, K, CUT, DOF, CHI2, CRITERIA, ESTIMATES = CRITERIA + 3 };

  static Index columns_for(Index estimates) { return ESTIMATES + 2 * estimates; }

  Index size() const { return values.rows(); }
  Failure failure(Index row) const { return static_cast<Failure>(values(row, FAILURE)); }
  Index failures() const { return (values.col(FAILURE).array() != 0).count(); }
  double criterion(Index row, Criterion which) const {
    return values(row, Index{CRITERIA} + which);
  }
  double mean(Index row, Index estimate) const { return values(row, columns_for(estimate)); }
  double sd(Index row, Index estimate) const { return values(row, columns_for(estimate) + 1); }

  // The criterion with the prior probability taken in: a candidate's weight is in proportion to
  // exp(-score / 2). The score of a failed fit is infinite.
  double score(Index row, Criterion which) const;
  // The candidates' weights, which sum to one. At least one fit must have succeeded.
  Vector weights(Criterion which) const;

  Matrix values;
  // The prior probability of each candidate, in any units.
  Vector probabilities;
};

// A criterion's charge for the parameters and for the points that are cut.
double penalty(Criterion criterion, Subset subset, double k, double cut, Index samples);

}  // namespace abic::average
