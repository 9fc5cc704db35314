// How well experiments agree with each other and with the data, under one total covariance V.
// W is its inverse and d the residual.
#pragma once

#include <vector>

#include "abic/covariance/projection.h"

namespace abic::adjust {

// The factor of G M G' + Ve + the stated Vm.
covariance::Factor stated_total(const covariance::Projection& projection);

// What the experiments in use predict for each residual, an experiment's own being left out.
struct LeaveOneOut {
  Vector prediction;
  Vector variance;
};

// The predictions for the experiments that W covers, from W's diagonal and W d.
LeaveOneOut leave_one_out(const Vector& residual, const Vector& precision, const Vector& solved);

// Each member has an entry for every experiment, in use or not.
struct Consistency {
  // d_i² / V_ii.
  Vector individual_chi2;
  // How far χ² falls without the experiment, or would rise with it.
  Vector delta_chi2;
  // d_i² W_ii, and d_i (W d)_i, which sums to χ². NaN for those not in use.
  Vector diagonal_chi2;
  Vector chi2_share;
  LeaveOneOut left_out;
};

Consistency consistency_of(const covariance::Factor& total, const Vector& residual,
                           const std::vector<Index>& used);

// The scores by which TSURFER's filters choose the next experiment to remove.
enum class FilterScore { independent, diagonal, iterated_diagonal, delta_chi2 };

struct Chi2Filter {
  FilterScore score = FilterScore::delta_chi2;
  // The largest χ² to accept for each remaining experiment.
  double limit = 1.2;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(score, limit);
  }
};

// Those of `used` that the filter removes, in that order. It always leaves one.
std::vector<Index> filtered_out(const covariance::Factor& total, const Vector& residual,
                                const std::vector<Index>& used, const Chi2Filter& filter);

}  // namespace abic::adjust
