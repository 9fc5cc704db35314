// The robust model's posterior for one measured residual, from a chain that runs until its
// numerical error is small.
#pragma once

#include <vector>

#include "abic/robust/model.h"

namespace abic::robust {

// A numerical error above this share of an sd deserves a note.
inline constexpr double TOLERATED_ERROR = 0.03;

// These have an entry for each target.
struct TargetEstimates {
  Vector shift, variance;
  // The standard errors that the chain leaves in the shift and in the sd.
  Vector shift_error, sd_error;

  Vector numerical_error() const { return shift_error.cwiseMax(sd_error); }
};

struct Posterior {
  // Of the nuclear data's part, and of a measurement with the method error of the target's own
  // calculation. The prediction is NaN for a kind of response that no experiment measures.
  TargetEstimates data, prediction;
  Vector effect_mean;
  // The variances of the effects that are offsets, and the effects' covariance times effect_gain'.
  Vector offset_variance;
  Matrix covariance_with_gain;
  // The effects' whole covariance, or else, in the low-rank form, that of its coordinates.
  Matrix effect_covariance;
  Matrix coordinate_covariance;
  // For each term: the probability that it is not zero, and its mean size.
  Vector probability, mean_size;
  // Some of the draws of the sizes, evenly spaced along the chain.
  std::vector<Vector> size_draws;
  Index draws = 0;

  // The largest numerical error, as a share of its sd.
  double relative_error() const;
};

enum class Effort {
  // To a numerical error of about 1% of each sd, unless that takes more than some seconds.
  full,
  // A short chain of fixed length, for an error of about 5%.
  brief,
};

// The targets are those of `responses`. The same input gives the same bits.
Posterior posterior_of(const Model& model, const covariance::Responses& responses,
                       const Vector& residual, Effort effort = Effort::full);

// The rough cost of a brief chain, in cycles.
double brief_cost(const Model& model);

}  // namespace abic::robust
