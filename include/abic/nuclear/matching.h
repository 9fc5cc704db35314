// Lines up the sensitivities of experiments and targets with a library of covariances.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "abic/nuclear/library.h"

namespace abic::nuclear {

// From the zaid in a sensitivity file to the zaid whose covariances it takes.
using Aliases = std::map<int, int>;

// One experiment or target.
struct MatchedSystem {
  // On the library's groups. None is all zero.
  Profiles profiles;
  // The sum over groups of |sensitivity|, for each reaction that has no covariance.
  std::map<Reaction, double> uncovered;
  // Of the matched profiles' sum of |sensitivity|: see Regrouping.
  double outside_share = 0;
  double split_share = 0;
};

// Throws InputError where the result shows a unit to be wrong: energies in MeV, or a tape of
// absolute covariances that is taken as relative.
MatchedSystem match(const Sensitivities& file, const CovarianceLibrary& library,
                    const Aliases& aliases);

struct UncoveredReaction {
  Reaction reaction;
  // The largest sum of |sensitivity|, and the system that has it.
  double size = 0;
  std::size_t system = 0;
};

// The largest first.
std::vector<UncoveredReaction> uncovered_reactions(const std::vector<MatchedSystem>& systems);

}  // namespace abic::nuclear
