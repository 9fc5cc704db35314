// An ensemble turns the fits of several models into one answer, by selection or by averaging.
#pragma once

#include <string>
#include <vector>

#include "abic/covariance/fits.h"

namespace abic::covariance {

// One [[ensemble]] of a job.
struct EnsembleSpec {
  std::string name;
  // The names of its models.
  std::vector<std::string> members;
  Origin origin = {};

  std::string select_name() const { return name + ".select"; }
  std::string average_name() const { return name + ".average"; }

  template <class Archive>
  void serialize(Archive& archive) {
    archive(name, members, origin);
  }
};

// An ensemble's two answers. Both have the ABIC of the selected member, and no θ. A sample has
// failed if any member's fit of it has.
struct EnsembleFits {
  // The fit of the member with the lowest ABIC.
  Fits select;
  // The members' fits, weighted by exp(-ABIC / 2). The variance includes the spread of their
  // shifts.
  Fits average;
  // One row: for each sample, the selected member's position among the members.
  Matrix selected;
};

// Throws InputError if these ABICs are so large that their rounding decides their weights.
void require_comparable(const Vector& abic);

// `fits` has an entry for each of the job's models, and `positions` are the members' among them.
EnsembleFits combine(const std::vector<Index>& positions, const std::vector<Fits>& fits);

}  // namespace abic::covariance
