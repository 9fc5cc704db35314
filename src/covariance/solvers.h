// The three solvers, and the starts that the two with several parameters share.
#pragma once

#include "abic/covariance/solver.h"

namespace abic::covariance {

std::unique_ptr<Solver> make_one_parameter_solver(const Projection& projection,
                                                  const FixedAdjustment& base, const Term& term);
std::unique_ptr<Solver> make_rank_one_solver(const FixedAdjustment& base, const Model& model);
std::unique_ptr<Solver> make_dense_solver(const Projection& projection, const FixedAdjustment& base,
                                          const Model& model);

// Local minima differ in which terms carry the residual, so a start switches some terms on, at
// about the sizes in `large`. Start 0 has none, start 1 has all, and the rest a fixed random
// choice.
std::vector<Matrix> switched_starts(const Matrix& large, std::span<const Index> numbers);
Index switched_pool_size(Index terms);

}  // namespace abic::covariance
