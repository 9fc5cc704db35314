// Diagonal terms of which no two reach the same experiment, as in a model of the kind `diagonal`.
// Their whole score is one pass over V⁻¹, however many they are.
#pragma once

#include <optional>
#include <vector>

#include "covariance/dense_likelihood.h"

namespace abic::covariance {

class GroupVariances {
 public:
  // Nothing for any other terms.
  static std::optional<GroupVariances> of(const std::vector<Term>& terms);

  // Multiplies each term by its unit.
  void scale(const Vector& units);
  // Each term's sum of these values, weighted by its entries.
  Vector sums(const Vector& values) const;
  // Sets both kinds of information, from V⁻¹ and z = V⁻¹d.
  void inform(const Matrix& inverse, const Vector& z, Score& score) const;

  // Whether each term has many experiments of like weight, and no other terms can stand in for it.
  bool are_well_determined(const Matrix& inverse) const;
  // A few precise experiments may disagree with the many. This gives the point with one x
  // moved from a minimum to another that may be lower, as far as the diagonal of V⁻¹ there shows.
  std::optional<Vector> other_basin(const Vector& x, const Vector& precision,
                                    const Vector& z) const;

 private:
  // For each term, its experiments. For each experiment, its term and its entry there, or zeros.
  std::vector<std::vector<Index>> members_;
  std::vector<Index> term_of_;
  Vector entries_;
};

}  // namespace abic::covariance
