// Which pairs of reactions a target's prior variance comes from, as TSUNAMI lists them.
#pragma once

#include <utility>
#include <vector>

#include "abic/covariance/reaction_index.h"

namespace abic::adjust {

using covariance::ReactionIndex;

// For reactions a <= b and each target: g_a M_ab g_b', doubled unless a = b. It is summed as M's
// blocks go by, and gives up and stays empty if the pairs are too many to keep.
class PairVariances {
 public:
  PairVariances(const ReactionIndex& index, Index targets);

  // `g` has a row for each target.
  void add(const covariance::PriorBlock& block, const MatrixView& g, const ReactionIndex& index);

  struct Table {
    // The pairs that add to any target's variance, by a and then by b.
    std::vector<std::pair<Index, Index>> pairs;
    // A row for each target, and a column for each pair.
    Matrix variances;
  };
  Table table() const;

 private:
  struct Partner {
    Index reaction;
    // Where the pair's variances begin in `sums_`.
    Index offset;
  };

  // The variances of the pair a <= b, which start at zero.
  Eigen::Map<Vector> sums_of(Index a, Index b);

  Index targets_;
  // For each reaction a, its partners b in rising order. It is empty once the sums are given up.
  std::vector<std::vector<Partner>> partners_;
  std::vector<double> sums_;
};

}  // namespace abic::adjust
