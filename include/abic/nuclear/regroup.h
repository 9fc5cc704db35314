#pragma once

#include <vector>

#include "abic/core/matrix.h"

namespace abic::nuclear {

// Moves sensitivities to another group structure. The old boundaries are clipped to the range of
// the new, and each old group is shared out in proportion to its overlaps in ln E. That keeps a
// profile's sum, and is exact where the new boundaries are among the old.
class Regrouping {
 public:
  // Both lists of boundaries rise.
  Regrouping(const Vector& from, const Vector& to);

  Vector apply(const Vector& profile) const;

  // The sum of |profile| in groups that lie wholly outside the new range, and are dropped.
  double outside(const Vector& profile) const { return profile.cwiseAbs().dot(outside_); }
  // The sum of |profile| that goes to other groups than the one that takes most of its group.
  double split(const Vector& profile) const { return profile.cwiseAbs().dot(split_); }

 private:
  struct Share {
    Index from;
    Index to;
    double weight;
  };

  Index new_groups_;
  std::vector<Share> shares_;
  Vector outside_;
  Vector split_;
};

}  // namespace abic::nuclear
