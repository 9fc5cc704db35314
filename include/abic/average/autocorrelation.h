// The autocorrelation of a Markov chain's samples, by the Γ method. docs/averaging-method.md has
// the formulas.
#pragma once

#include <optional>
#include <vector>

#include "abic/core/matrix.h"

namespace abic::average {

struct Autocorrelation {
  // Twice the integrated time: the variance of the mean, over that of independent samples.
  double factor = 1;
  // The standard error of the factor, as a share of it.
  double relative_error = 0;
  // The last lag in the sum.
  Index window = 0;
  // The correlation of a sample with the next.
  double at_lag_one = 0;

  double integrated_time() const { return factor / 2; }
  double integrated_time_se() const { return relative_error * integrated_time(); }

  template <class Archive>
  void serialize(Archive& archive) {
    archive(factor, relative_error, window, at_lag_one);
  }
};

// Lists of points, one for each series.
using PointGroups = std::vector<std::vector<Index>>;

// `samples` has one sample to a column: replicas of the given lengths, one after the other. No lag
// crosses from one replica to the next. Each group of points is examined on its own, and the result
// is that of the slowest. Points that are constant or not finite are passed over.
Autocorrelation autocorrelation_of(const MatrixView& samples, const std::vector<Index>& replicas,
                                   const PointGroups& groups);

// The same, among the groups whose autocorrelation is significant and large enough to matter.
// Independent samples give a result with a chance of at most about `false_alarms`.
std::optional<Autocorrelation> significant_autocorrelation(const MatrixView& samples,
                                                           const std::vector<Index>& replicas,
                                                           const PointGroups& groups,
                                                           double false_alarms);

// That of one point alone, as pyerrors estimates it, with no test of its significance.
Autocorrelation autocorrelation_at(const MatrixView& samples, const std::vector<Index>& replicas,
                                   Index point);

}  // namespace abic::average
