// Lines up the sensitivities of experiments and targets with a library of covariances.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "abic/nuclear/library.h"
#include "abic/nuclear/sensitivities.h"

namespace abic::nuclear {

// From the zaid in a sensitivity file to the zaid whose covariances it takes.
using Aliases = std::map<int, int>;

// One experiment or target.
struct MatchedSystem {
  // The sensitivity file.
  std::string source;
  // The profiles of the library's reactions, on its groups. None is all zero.
  Profiles profiles;
  // The sum over groups of |sensitivity|, for each reaction that has no covariance.
  std::map<Reaction, double> uncovered;
  // Reactions that the file has only whole, and that were shared out to the lumps of their parts.
  std::set<Reaction> shared_out;
  // What the file has that is no reaction.
  std::vector<std::string> passed_over;
  // The shares of the matched |sensitivity| that Regrouping drops, and that it splits.
  double outside_share = 0;
  double split_share = 0;
};

// Throws InputError where the result shows a unit to be wrong: energies in MeV, or a tape of
// absolute covariances that is taken as relative.
MatchedSystem match(const Sensitivities& file, const CovarianceLibrary& library,
                    const Aliases& aliases);

// What the matching left out or approximated, but for the reactions with no covariance.
std::vector<std::string> matching_notes(const std::vector<MatchedSystem>& systems);

struct UncoveredReaction {
  Reaction reaction;
  // The largest sum of |sensitivity|, and the position of the system that has it.
  double size = 0;
  std::size_t system = 0;
};

// The reactions that have a sensitivity and no covariance, the largest first.
std::vector<UncoveredReaction> uncovered_reactions(const std::vector<MatchedSystem>& systems);

}  // namespace abic::nuclear
