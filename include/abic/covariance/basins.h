// The local minima of the likelihood of a single x, where each of its values is costly.
#pragma once

#include <cmath>
#include <functional>
#include <vector>

namespace abic::covariance {

// The objective ln|V| + χ². Its first part is infinite where V has no factor.
struct ObjectiveParts {
  double log_determinant = HUGE_VAL, chi2 = 0;

  double sum() const { return log_determinant + chi2; }
};

// An x close to each minimum that may be the lowest, from the lowest up. They are sought on a grid
// that ends at `end`, or earlier.
std::vector<double> basins_of(const std::function<ObjectiveParts(double)>& objective, double end);

}  // namespace abic::covariance
