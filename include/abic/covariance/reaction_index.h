#pragma once

#include <vector>

#include "abic/covariance/problem.h"

namespace abic::covariance {

// Parameters with the same zaid, isomer and MT are one reaction. Without these labels each
// parameter is a reaction of its own.
struct ReactionIndex {
  explicit ReactionIndex(const Problem& problem);

  Index reactions() const { return std::ssize(first_parameter); }

  bool has_labels = false;
  // Each parameter's reaction, and each reaction's first parameter.
  std::vector<Index> of_parameter;
  std::vector<Index> first_parameter;
};

}  // namespace abic::covariance
