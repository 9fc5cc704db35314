// After the projection nothing depends on the number of parameters.
#pragma once

#include <vector>

#include "abic/covariance/model.h"
#include "abic/covariance/problem.h"
#include "abic/covariance/regression.h"

namespace abic::covariance {

struct Projection {
  // [G; g] M [G; g]'.
  Matrix joint;
  Responses responses;

  // A = L L', and the diagonal of A⁻¹.
  Cholesky base_factor = {};
  Vector base_precision = {};
  // The adjustment with no method error.
  Regression targets_given_base = {};
  // Whether those three had to be refined from G and M. They then have digits that `joint` lacks,
  // so nothing may be computed from base() or cross().
  bool is_refined = false;
  // For each model with factors on M, by its name.
  std::map<std::string, PriorParts> prior_parts = {};

  Index experiments() const { return responses.experiments(); }
  Index targets() const { return responses.targets(); }
  // A, as a plain sum.
  Matrix base() const;
  // The covariance c of experiments and targets, which is r by t.
  Matrix cross() const { return joint.topRightCorner(experiments(), targets()); }
  Vector prior_variance() const { return joint.diagonal().tail(targets()); }

  template <class Archive>
  void serialize(Archive& archive) {
    archive(joint, responses, base_factor, base_precision, targets_given_base, is_refined,
            prior_parts);
  }
};

// `product` is times_prior of the problem's sensitivity. Throws InputError if A is not positive
// definite, a target's variance is negative, Vm is indefinite, or the prior is so wide that
// rounding would show in the results.
Projection project(const ScaledProblem& scaled, const Matrix& product);
Projection project(const Problem& problem);

// The problem with the M and Ve that a model's θ give it. `projection` is the problem's own.
Problem problem_at(const Problem& problem, const Projection& projection, const Model& model,
                   const Vector& theta);

// The projection for only these experiments, in rising order.
Projection restricted(const Projection& projection, const std::vector<Index>& used);
// The factors of some rows of L. Their triangle is the factor of those experiments' covariance.
LqFactors factors_among(const Cholesky& covariance, const std::vector<Index>& used);

}  // namespace abic::covariance
