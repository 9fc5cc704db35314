// The solvers, and the starts that those with several parameters share.
#pragma once

#include "abic/covariance/solver.h"

namespace abic::covariance {

std::unique_ptr<Solver> make_one_parameter_solver(const FixedAdjustment& base, const Term& term);
// Nothing if the terms are too nearly dependent for it, as under a very wide prior.
std::unique_ptr<Solver> make_rank_one_solver(const FixedAdjustment& base, const Model& model);
// For a Vt with a low-rank form, or else for terms that are GroupVariances.
std::unique_ptr<Solver> make_large_solver(const TotalCovariance& total,
                                          const FixedAdjustment& base);
std::unique_ptr<Solver> make_dense_solver(const TotalCovariance& total,
                                          const FixedAdjustment& base);
// Beyond this many experiments a matrix in each lane no longer fits the cache, and LAPACK is
// faster.
inline constexpr Index LARGEST_IN_LANES = 160;
// The dense solver's Solver::cost().
double dense_descent_cost(Index experiments, Index terms);

// Local minima differ in which terms carry the residual, so a start switches some terms on, at
// about the sizes in `large`. Start 0 has none, start 1 has all, and the rest a fixed random
// choice.
std::vector<Matrix> switched_starts(const Matrix& large, std::span<const Index> numbers);
Index switched_pool_size(Index terms);

}  // namespace abic::covariance
