// The error to quote for an average, and the covariance between averages.
#pragma once

#include "abic/average/averager.h"
#include "abic/average/budget.h"

namespace abic::average {

// BPIC's intervals miss the truth too often, however they are widened.
inline bool has_error(Criterion criterion) {
  return criterion != BPIC;
}

// Under the leading criterion. Those that were not asked for are empty.
struct Covariances {
  Matrix of_observables;
  Matrix of_grid;
  // The parts of the diagonal of the first.
  Budget budget = {};
};

enum class CovariancesWanted { none, of_observables, all };

// Sets Average::error throughout `averaged`, which is the averager's last result. Every rank calls
// this, within Ranks::together, and the root gets the result.
Covariances add_errors(const runner::Ranks& ranks, Averager& averager, AveragedFits& averaged,
                       CovariancesWanted wanted);

// The same for fits that another program made, of so many samples, or zero if that is not known.
// They do not say how their observables are correlated, which leaves NaN off the diagonal.
Covariances add_errors_to_finished(AveragedFits& averaged, Index samples);

// Whether the covariance of a grid is within the limits.
bool allows_grid_covariance(Index candidates, Index grid_points);

}  // namespace abic::average
