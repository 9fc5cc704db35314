// M falls apart into sets of parameters that are correlated with each other and with nothing else.
// It is a covariance if each set's part is one, so it never has to be held whole.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "abic/covariance/problem.h"

namespace abic::covariance {

struct CorrelatedSet {
  // Rising.
  std::vector<Index> members;
  // No later block of a pass over M has any of the set's entries.
  Index last_block = 0;
};

struct PriorStructure {
  Vector variances;
  // In order of their first members. A parameter that is correlated with no other is in none,
  // unless its variance is negative.
  std::vector<CorrelatedSet> sets;
};

// It takes one pass over M.
PriorStructure structure_of(const Prior& prior, Index parameters);

// Gives `visit` each set's position and its part of M, in one pass. A part is held only from its
// first block to its last. The sets may be pieces of those that structure_of() found.
void for_each_set(const Prior& prior, Index parameters, const std::vector<CorrelatedSet>& sets,
                  const std::function<void(Index, Matrix)>& visit);

// Other values for the part of M that belongs to a whole set.
struct ReplacedSet {
  std::vector<Index> members;
  Matrix covariance;
};

// M with these parts replaced. All else is still read from `prior`, and keeps its bits.
std::shared_ptr<const Prior> with_replaced_sets(std::shared_ptr<const Prior> prior,
                                                Index parameters, std::vector<ReplacedSet> sets);

}  // namespace abic::covariance
