#pragma once

#include <string>
#include <vector>

#include "abic/covariance/fits.h"

namespace abic::covariance {

struct Ensemble {
  std::string name;
  // Positions among the job's models.
  std::vector<Index> members;

  std::string select_name() const { return name + ".select"; }
  std::string average_name() const { return name + ".average"; }

  template <class Archive>
  void serialize(Archive& archive) {
    archive(name, members);
  }
};

// Both have the ABIC of the selected member, and no θ. A sample has failed if any member's has.
struct EnsembleFits {
  // Of the member with the lowest ABIC.
  Fits select;
  // Weighted by exp(-ABIC / 2). The variance includes the spread of the members' shifts.
  Fits average;
  // One row of positions among the members.
  Matrix selected;
};

// `fits` has an entry for each of the job's models.
EnsembleFits combine(const Ensemble& ensemble, const std::vector<Fits>& fits);

}  // namespace abic::covariance
