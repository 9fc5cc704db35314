// All that an adjustment needs of M, from one pass over its blocks, and where in M each target's
// uncertainty comes from.
#pragma once

#include "abic/adjust/adjustment.h"
#include "abic/adjust/estimator.h"
#include "abic/adjust/pair_variances.h"

namespace abic::adjust {

struct Propagation {
  explicit Propagation(const covariance::Problem& problem);

  ReactionIndex index;
  // [G; g] M.
  Matrix product;
  // M's diagonal.
  Vector parameter_variance;
  PairVariances pair_variances;
};

// Each reaction's g_a (M g')_a, with M and with M'. They sum to the target's variance, and may be
// negative. There is a row for each target.
struct VarianceShares {
  Matrix prior;
  Matrix posterior;
};

// The shares, from the covariance of each target with each parameter.
Matrix shares_of(const covariance::Problem& problem, const ReactionIndex& index,
                 const MatrixView& covariances);
Matrix prior_shares(const covariance::Problem& problem, const Propagation& propagation);

// `variances` are the targets' under the posterior. Throws InputError if rounding decides a share.
VarianceShares variance_shares(const covariance::Problem& problem, const Propagation& propagation,
                               const Posterior& posterior, const Estimator& estimator,
                               const Vector& variances);

// Both similarities are r by t, and NaN where an experiment or target has no uncertainty or
// sensitivity. c_k: the correlation of calculated values that M causes.
Matrix similarity_ck(const covariance::Projection& projection);
// E: the cosine between rows of G and g.
Matrix similarity_e(const covariance::Problem& problem);

}  // namespace abic::adjust
