// Evaluated libraries hold covariances that no distribution can have. The repair keeps every
// variance, keeps each reaction's own block if that is possible, and changes the other correlations
// as little as it can. What is possible but for its rounding keeps its bits.
#pragma once

#include <memory>
#include <vector>

#include "abic/covariance/problem.h"

namespace abic::covariance {

// What is wrong with a block by itself. One with no fault is changed for the sake of others.
enum class BlockFault { negative_variance, covariance_without_variance, correlations, none };

// The block of two reactions, or a reaction's own.
struct RepairedBlock {
  // A parameter of each.
  Index first = 0, second = 0;
  BlockFault fault = BlockFault::none;
  // The sizes of the largest correlation as given, and of the largest change of one.
  double largest_correlation = 0;
  double largest_change = 0;
};

// A larger set of correlated parameters would take longer to factor than many adjustments. It is
// screened: its entries and its reactions' own blocks are tested, and not the whole.
inline constexpr Index LARGEST_TESTED_SET = 5'000;

struct Repair {
  // The two have the same values if no block was repaired.
  std::shared_ptr<const Prior> given, repaired;
  // Those with faults come first, and then the larger changes. Slight changes are left out.
  std::vector<RepairedBlock> blocks;
  // The size of the largest set that was screened and showed no fault, or 0.
  Index largest_screened_set = 0;
};

// Throws InputError if there is no room for a set of correlated parameters.
Repair repair_prior(const Problem& problem);

}  // namespace abic::covariance
