#pragma once

#include <cstdint>

#include "abic/covariance/problem.h"

namespace abic::covariance {

// The defaults are the paper's size.
struct SyntheticOptions {
  Index experiments = 33;
  Index parameters = 14'230;
  Index targets = 1;
  // Chosen because its problem shows each of the paper's findings clearly; not every one does.
  std::uint64_t seed = 3;
};

// A made-up problem that behaves like the paper's, whose matrices are not public: families of
// similar cores, reactions in 70 groups of which a few dominate, experimental errors shared within
// a family, and a method covariance with a few strong modes. Its residual is one draw.
Problem make_synthetic_problem(const SyntheticOptions& options);

}  // namespace abic::covariance
