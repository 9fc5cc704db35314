// After the projection nothing depends on the number of parameters.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "abic/covariance/factor.h"
#include "abic/covariance/model.h"
#include "abic/covariance/problem.h"
#include "abic/covariance/regression.h"

namespace abic::covariance {

struct LowRank;

struct Projection {
  // [G; g] M [G; g]', or nothing in the low-rank form.
  Matrix joint;
  Responses responses;

  // The factor of A, and the diagonal of A⁻¹.
  Factor base_factor = {};
  Vector base_precision = {};
  // The adjustment with no method error.
  Regression targets_given_base = {};
  // Whether those three had to be refined from G and M. They then have digits that `joint` lacks,
  // so nothing may be computed from base() or cross().
  bool is_refined = false;
  // For each model with factors on M, by its name.
  std::map<std::string, PriorParts> prior_parts = {};
  // Null in the dense form. See low_rank.h.
  std::shared_ptr<const LowRank> low_rank = {};

  Index experiments() const { return responses.experiments(); }
  Index targets() const { return responses.targets(); }
  // A, as a plain sum, in the dense form.
  Matrix base() const;
  // The covariance c of experiments and targets, which is r by t.
  Matrix cross() const;
  // The diagonals of G M G' and of g M g'.
  Vector data_variance() const;
  Vector prior_variance() const;
  // What make_models() needs to know of the form.
  Term::Shape term_shape() const { return low_rank ? Term::Shape::blocks : Term::Shape::dense; }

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

// Whether the low-rank form can serve these models, and may be the faster at these sizes.
bool may_have_low_rank(Index experiments, Index parameters, const std::vector<ModelSpec>& models);
// The projection in that form. Nothing unless it takes far fewer operations than the dense one, and
// has a negligible rounding error.
std::optional<Projection> low_rank_projection(const ScaledProblem& scaled,
                                              const std::vector<ModelSpec>& models);

// The problem with the M and Ve that a model's θ give it. `projection` is the problem's own.
Problem problem_at(const Problem& problem, const Projection& projection, const Model& model,
                   const Vector& theta);

// The projection for only these experiments, in rising order.
Projection restricted(const Projection& projection, const std::vector<Index>& used);

}  // namespace abic::covariance
