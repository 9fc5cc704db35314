// A model's doubts of M and Ve, each with one θ.
//
// A factor θ on some parameters multiplies their sds by √θ and keeps every correlation. So M
// becomes D M D with a diagonal D, which is valid if M is.
//
// A correlation ρ turns Ve into (1 − ρ) Ve + ρ F, where F has Ve's variances, full correlation
// within each group, and none between groups. That too is valid, as a mean of two covariances.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "abic/covariance/problem.h"

namespace abic::covariance {

// At 1 the experiments of a group could not differ at all.
inline constexpr double LARGEST_CORRELATION = 0.99;
// Among the names of what a factor scales: every parameter that no other factor has.
inline constexpr const char* ALL_PARAMETERS = "all";

struct Doubts {
  // The label of each factor on M.
  std::vector<std::string> factors;
  // Whether a last θ is the correlation.
  bool has_correlation = false;

  Index size() const { return std::ssize(factors) + (has_correlation ? 1 : 0); }
};

// M, parted among one model's factors. A part has the number of its factor, and the last part holds
// the parameters that no factor scales.
struct PriorParts {
  // S_a M_ab S_b' for the parts a ≤ b of S = [G; g], with its transpose added unless a = b.
  struct Piece {
    Index a = 0, b = 0;
    Matrix joint;

    template <class Archive>
    void serialize(Archive& archive) {
      archive(a, b, joint);
    }
  };

  std::vector<int> of_parameter;
  // Those that are not zero.
  std::vector<Piece> pieces;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(of_parameter, pieces);
  }
};

// It takes a pass over M for each part that has parameters.
PriorParts parts_of(const Problem& problem, std::vector<int> part_of_parameter);

// F.
Matrix fully_correlated(const Responses& responses);

// What the doubts' θ make of each part's sds: √θ for each factor, and then 1.
Vector part_scales(const Doubts& doubts, const Vector& theta);
// The same for each parameter: the diagonal of D.
Vector parameter_scales(const Doubts& doubts, const PriorParts& parts, const Vector& theta);

// Ve, as the doubts make it. In all of these, `theta` is a model's, and ends with the doubts'.
Matrix experiment_covariance_at(const Doubts& doubts, const Responses& responses,
                                const Vector& theta);

// The prior Σ_i D_i M D_i, where row i of `scales` is the diagonal of D_i.
std::shared_ptr<const Prior> scaled_prior(std::shared_ptr<const Prior> prior, Matrix scales);

}  // namespace abic::covariance
