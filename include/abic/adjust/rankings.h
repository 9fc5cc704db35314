// Which nuclides, reactions and parameters matter most to an adjustment. Each struct is a table by
// columns, and docs/adjustment.md says what the columns mean.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "abic/adjust/propagation.h"

namespace abic::adjust {

// The length of a ranking; for each target, where it has a column `target`.
inline constexpr Index RANKED = 100;

// The columns that name a reaction. A label that the problem lacks is 0.
struct ReactionColumns {
  std::vector<std::string> name;
  std::vector<std::int64_t> zaid, isomer, mt;
};

// Each target's largest shares of its variance, and a last entry "others" so that they add up.
struct UncertaintyRanking {
  std::vector<std::string> target;
  // In a ranking of nuclides, every MT is 0.
  ReactionColumns source;
  std::vector<double> prior_variance, variance;
  // The energy groups between which a reaction matters to the target; 0 where there are none.
  std::vector<std::int64_t> first_group, last_group;
};

// Each target's largest terms g_a M_ab g_b'.
struct PairRanking {
  std::vector<std::string> target, first, second;
  std::vector<double> prior_variance, signed_sd;
};

// The parameters that moved most, in prior standard deviations.
struct ShiftRanking {
  ReactionColumns reaction;
  std::vector<std::int64_t> group, index;
  std::vector<double> low_energy, high_energy;
  std::vector<double> shift, shift_in_sigmas, prior_sd, sd;
};

// Eq. 5 and the diagonal of Eq. 6, with an entry for each parameter.
struct AdjustedParameters {
  Vector shift;
  // The diagonal of M, and its root.
  Vector prior_variance, prior_sd;
  // NaN for a parameter with no prior uncertainty.
  Vector shift_in_sigmas;
  // NaN where the variance comes out negative. It costs r² for each parameter, so in a large
  // problem it is empty until add_parameter_sds() is called.
  Vector sd;
};

UncertaintyRanking rank_reactions(const covariance::Problem& problem,
                                  const Propagation& propagation, const VarianceShares& shares);
// The ranking is empty if the parameters have no zaid.
UncertaintyRanking rank_nuclides(const covariance::Problem& problem, const ReactionIndex& index,
                                 const VarianceShares& shares);
PairRanking rank_pairs(const covariance::Problem& problem, const Propagation& propagation);
// All but the column `sd`, which needs the posterior.
ShiftRanking rank_shifts(const covariance::ParameterLabels& labels,
                         const AdjustedParameters& parameters);

// The positions of the largest sizes that are above zero, from the largest down.
std::vector<Index> largest(const Vector& sizes, Index most = RANKED);

// The root of a variance's size, with the variance's sign.
double signed_root(double variance);

}  // namespace abic::adjust
