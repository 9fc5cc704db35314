// All that an adjustment needs of M, from one pass over its blocks, and where in M each target's
// uncertainty comes from.
#pragma once

#include <map>
#include <utility>
#include <vector>

#include "abic/adjust/adjustment.h"

namespace abic::adjust {

// Parameters with the same zaid, isomer and MT are one reaction. Without these labels each
// parameter is a reaction of its own.
struct ReactionIndex {
  explicit ReactionIndex(const covariance::Problem& problem);

  Index reactions() const { return std::ssize(first_parameter); }

  bool has_labels = false;
  std::vector<Index> of_parameter;
  std::vector<Index> first_parameter;
};

struct Propagation {
  explicit Propagation(const covariance::Problem& problem);

  ReactionIndex index;
  // [G; g] M.
  Matrix product;
  // M's diagonal.
  Vector parameter_variance;
  // For reactions a <= b and each target: g_a M_ab g_b', doubled unless a = b. It is empty where
  // the pairs would be too many to keep.
  std::map<std::pair<Index, Index>, Vector> pair_variances;
};

// Each reaction's g_a (M g')_a, with M and with M'. They sum to the target's variance, and may be
// negative. There is a row for each target.
struct VarianceShares {
  Matrix prior;
  Matrix posterior;
};

VarianceShares variance_shares(const covariance::Problem& problem, const Propagation& propagation,
                               const covariance::Projection& projection,
                               const Posterior& posterior);

// Both are r by t, and NaN where an experiment or target has no uncertainty or sensitivity.
// c_k: the correlation of calculated values that M causes.
Matrix similarity_ck(const covariance::Projection& projection);
// E: the cosine between rows of G and g.
Matrix similarity_e(const covariance::Problem& problem);

}  // namespace abic::adjust
