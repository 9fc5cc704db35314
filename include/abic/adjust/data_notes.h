// What an adjustment must say of the nuclear data: how much of each target's uncertainty was
// assumed for want of a covariance, and which shifts no cross section can have.
#pragma once

#include <string>
#include <vector>

#include "abic/adjust/rankings.h"

namespace abic::adjust {

// A target's variance from the reactions that were given missing_sd, before and after.
struct AssumedUncertainty {
  std::string target;
  double prior_variance = 0, variance = 0;
  // The same as parts of the target's whole variance.
  double prior_share = 0, share = 0;
  // The few reactions with the largest prior variances, in one text.
  std::string largest;
};

// It is empty if the problem has no such reactions.
std::vector<AssumedUncertainty> assumed_uncertainties(const covariance::Problem& problem,
                                                      const ReactionIndex& index,
                                                      const VarianceShares& shares);

std::vector<std::string> notes_on_assumed(const std::vector<AssumedUncertainty>& targets);

// The shifts are relative, so one below -1 makes its parameter change sign.
std::vector<std::string> notes_on_shifts(const covariance::ParameterLabels& labels,
                                         const Vector& parameter_shifts,
                                         const std::vector<std::string>& targets,
                                         const Vector& target_shifts);

}  // namespace abic::adjust
