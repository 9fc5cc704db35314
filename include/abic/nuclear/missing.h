// Reactions that have a sensitivity and no covariance. To leave one out is to take it as exactly
// known, so an import gives it `missing_sd`, the same in all groups and fully correlated over them.
// That is one parameter a reaction, whose sensitivity is the sum of the profile.
#pragma once

#include <string>
#include <vector>

#include "abic/covariance/problem.h"
#include "abic/covariance/provenance.h"
#include "abic/nuclear/matching.h"

namespace abic::nuclear {

inline constexpr double DEFAULT_MISSING_SD = 0.05;

// The reactions that get `missing_sd`, in order. A common factor means nothing for a spectrum,
// which is normalised, or for the mean cosine, which is no cross section; they get none.
std::vector<Reaction> assumed_reactions(const std::vector<MatchedSystem>& systems,
                                        double missing_sd);

// The systems count through the experiments and then the targets.
std::vector<covariance::MissingReaction> missing_reactions(
    const std::vector<MatchedSystem>& systems, const covariance::Responses& responses,
    double missing_sd);

// Names the reactions that matter and are still taken as exactly known, if there are any.
std::vector<std::string> notes_on_left_out(const std::vector<covariance::MissingReaction>& missing);

}  // namespace abic::nuclear
