// Descents from several starts, since the likelihood can have several minima.
#pragma once

#include "abic/covariance/fitter.h"

namespace abic::covariance {

// One descent: by the solver, and by NLopt for the samples that the solver leaves unconverged.
Descent descend(const Solver& solver, Optimizer optimizer, const Matrix& data, Descent descent,
                Accuracy accuracy = Accuracy::statistics);

// For each of the first samples, the lowest of its descents from all starts.
Descent descend_from_each(const Solver& solver, Optimizer optimizer, const Matrix& data,
                          Index samples, std::vector<Matrix> starts);

// The same for the first sample alone, to rounding. Each start takes a lane.
Descent descend_thoroughly(const Solver& solver, Optimizer optimizer, const Matrix& data,
                           const std::vector<Matrix>& starts);

// The rough cost of a descent, in cycles a sample.
double descent_cost(const Solver& solver, Optimizer optimizer);

// How many samples a pilot for this solver can afford. It is a batch's width, or zero.
Index pilot_size(const Solver& solver, Optimizer optimizer);

struct Pilot {
  // Numbers in the solver's pool.
  std::vector<Index> starts;
  // The fits that they and the given ones lead to.
  Matrix x;
};

// Adds starts to the given ones until few of these samples miss the best minimum that any finds.
Pilot run_pilot(const Solver& solver, Optimizer optimizer, const Matrix& data,
                std::vector<Matrix> given);

}  // namespace abic::covariance
