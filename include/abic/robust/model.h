// The robust model for one set of experiments. It adds the terms of terms.h to the stated Vm, and
// integrates over their sizes.
//
// If the unstated errors e were known, d − e would be adjusted under the stated Vm. So the whole
// posterior follows from the mean and the covariance of e, and each variance is the stated one plus
// what the doubt about e adds.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "abic/core/random.h"
#include "abic/covariance/fits.h"
#include "abic/robust/schedule.h"

namespace abic::robust {

struct Model {
  // `stated_factor` is the adjustment under the stated Vm. `quick` is S in the low-rank form, if it
  // has one; only posterior_of() takes such a model.
  Model(const covariance::Responses& responses, covariance::JointFactor stated_factor,
        std::optional<covariance::Factor> quick = {});

  // What the stated Vm makes of a residual: the targets' shifts, and the pull Z'S⁻¹d. Throws
  // InputError if the residual is so large that its rounding would show.
  struct Evidence {
    Vector shift, pull;
  };
  Evidence evidence_of(const Vector& residual) const;

  // The rough cost of a draw, in cycles, if so many effects have a variance.
  double draw_cost(Index active) const;

  Terms terms;
  covariance::JointFactor stated;
  std::optional<covariance::Factor> low_rank;
  // How far a unit of each effect moves the stated shift of each target.
  Matrix effect_gain;
  Schedule schedule;
};

// The model of this stated covariance, in the low-rank form if it has one.
Model quickest_model(const covariance::TotalCovariance& stated);

// The targets' shifts and variances for the first samples of a batch, each from a short chain whose
// random numbers depend only on `stream` and the sample's number. There is no θ, and ABIC is NaN.
covariance::Fits fit_samples(const Model& model, const Matrix& residuals, Index samples,
                             const RandomStream& stream, std::int64_t first);
// The rough cost of that, in cycles a sample.
double sample_cost(const Model& model);

}  // namespace abic::robust
