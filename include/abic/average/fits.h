// The table of all candidates' fits, and the penalties in their criteria.
#pragma once

#include <span>

#include "abic/average/least_squares.h"

namespace abic::average {

inline constexpr double TEMPERING = 4;

// One row for each candidate. A failed fit has NaN from CHI2 on.
struct FitTable {
  enum Column : Index {
    FAILURE,
    K,
    CUT,
    // d - k.
    DOF,
    // The eigenvalues of the kept points' correlation matrix that the SVD cut raised.
    RAISED_MODES,
    CHI2,
    CHI2_PRIOR,
    // The largest term of χ².
    LARGEST_TERM,
    // d - k + tr(P C), in which a parameter counts only as far as the data fix it. It is the mean
    // of χ².
    EFFECTIVE_DOF,
    // χ² is this many times a variable of χ²'s own distribution. It is 1 for a correlated fit.
    CHI2_UNIT,
    // The log of the kept data's probability density under the model, by Laplace's method.
    LOG_EVIDENCE,
    // The criteria take three columns.
    CRITERIA,
    // Each observable takes two, for its mean and its standard deviation.
    ESTIMATES = CRITERIA + 3
  };

  static Index columns_for(Index estimates) { return ESTIMATES + 2 * estimates; }

  Index size() const { return values.rows(); }
  Failure failure(Index row) const { return static_cast<Failure>(values(row, FAILURE)); }
  Index failures() const { return (values.col(FAILURE).array() != 0).count(); }
  double criterion(Index row, Criterion which) const {
    return values(row, Index{CRITERIA} + which);
  }
  double mean(Index row, Index estimate) const { return values(row, columns_for(estimate)); }
  double sd(Index row, Index estimate) const { return values(row, columns_for(estimate) + 1); }
  // χ² and its degrees of freedom, in the units in which they have χ²'s distribution.
  std::pair<double, double> standard_chi2(Index row) const {
    const double unit = values(row, CHI2_UNIT);
    return {values(row, CHI2) / unit, values(row, EFFECTIVE_DOF) / unit};
  }
  // A row's means and standard deviations, in turn.
  std::span<const double> estimates(Index row) const {
    return std::span(&values(row, 0), values.cols()).subspan(ESTIMATES);
  }

  // The criterion with the prior probability taken in: a candidate's weight is in proportion to
  // exp(-score / 2). The score of a failed fit is infinite.
  double score(Index row, Criterion which) const;
  // The score of the tempered weights, which charge nothing for parameters and divide the rest of
  // the criterion by TEMPERING.
  double tempered_score(Index row, Criterion which) const;
  // The candidates' weights, which sum to one. At least one fit must have succeeded.
  Vector weights(Criterion which) const;

  Matrix values;
  // The prior probability of each candidate, in any units.
  Vector probabilities;
};

// A criterion's charge for the parameters and for the points that are cut.
double penalty(Criterion criterion, Subset subset, double k, double cut, Index samples);

}  // namespace abic::average
