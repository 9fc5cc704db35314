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

// The zaids whose covariances a sensitivity file's zaid may take, the likeliest first. A nuclide
// that is bound in a moderator takes those of the free one.
std::vector<int> covariance_zaids_of(int zaid, const Aliases& aliases);

// Of a profile, over all its groups.
struct ProfileSums {
  // It is 0 where a part of the profile would be counted twice.
  double net = 0;
  double absolute = 0;
};

// One experiment or target.
struct MatchedSystem {
  // The sensitivity file.
  std::string source;
  // The profiles of the library's reactions, on its groups. None is all zero.
  Profiles profiles;
  // The reactions that have no covariance, less what other reactions hold of them.
  std::map<Reaction, ProfileSums> uncovered;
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

}  // namespace abic::nuclear
