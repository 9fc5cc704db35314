// A model's doubts as the dense solver needs them: G M G' + Ve is base + Σ w_j(θ) C_j. A piece of M
// between the parts a and b has the weight √(θ_a θ_b), and F − Ve has the weight ρ. The likelihood
// is scored in the weights, and the chain rule takes the score to θ.
#pragma once

#include <utility>
#include <vector>

#include "abic/covariance/total_covariance.h"

namespace abic::covariance {

// Its θ are those of the doubts alone.
class DoubtTerms {
 public:
  explicit DoubtTerms(const TotalCovariance& total);

  const Matrix& base() const { return base_; }
  const std::vector<Matrix>& matrices() const { return matrices_; }
  Vector weights(const Vector& theta) const;
  // ∂w_j / ∂θ_k.
  Matrix jacobian(const Vector& theta) const;

  // The θ at which each doubt begins to matter.
  const Vector& units() const { return units_; }
  // Whether θ_k scales one definite matrix and nothing else, as the θ of a term does.
  bool is_like_a_term(Index k) const;
  // A start of the solver's pool. Number 0 leaves M and Ve as they are stated.
  Vector start(Index number) const;

 private:
  Index factors() const { return std::ssize(doubts_.factors); }

  const Doubts& doubts_;
  Matrix base_;
  std::vector<Matrix> matrices_;
  // The parts a and b of each of the matrices that is a piece of M.
  std::vector<std::pair<Index, Index>> parts_;
  Vector units_;
  // Whether each θ changes the experiments' covariance at all. If not, it stays as it is stated.
  std::vector<bool> is_seen_;
};

}  // namespace abic::covariance
