#pragma once

#include <cmath>

#include "abic/core/matrix.h"

namespace abic {

// The Euclidean norm of an Eigen vector, also where the squares of its entries are out of range.
template <class Entries>
double safe_norm(const Entries& entries) {
  const double squares = entries.squaredNorm();
  if (squares > 1e-280 && squares < 1e280) return std::sqrt(squares);
  const double largest = entries.template lpNorm<Eigen::Infinity>();
  if (std::isnan(squares) || largest == 0 || std::isinf(largest)) return squares;
  return largest * (entries / largest).norm();
}

}  // namespace abic
