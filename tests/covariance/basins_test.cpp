#include "abic/covariance/basins.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

namespace abic::covariance {
namespace {

// Σ ln(1 + x λ) + z² / (1 + x λ), with clusters of λ far apart, often has several minima.
TEST(Basins, OneLeadsAsLowAsAFineGridDoesInFewValues) {
  std::mt19937 engine(1);
  std::uniform_real_distribution<double> uniform;
  int values = 0, misses = 0;
  constexpr int CASES = 200;
  for (int number = 0; number < CASES; ++number) {
    std::vector<std::pair<double, double>> clusters(3);
    for (auto& [lambda, square] : clusters) {
      lambda = std::pow(10, -1 - 6 * uniform(engine));
      square = 0.5 * std::pow(20, uniform(engine));
    }
    const auto objective = [&](double x) {
      ObjectiveParts parts{0, 0};
      for (const auto& [lambda, square] : clusters) {
        parts.log_determinant += 10 * std::log1p(x * lambda);
        parts.chi2 += 10 * square / (1 + x * lambda);
      }
      return parts;
    };
    double least = objective(0).sum(), found = HUGE_VAL;
    for (int i = -100; i < 1000; ++i)
      least = std::min(least, objective(std::pow(10, i / 100.0)).sum());
    const auto counted = [&](double x) {
      ++values;
      return objective(x);
    };
    for (const double x : basins_of(counted, 1e10)) found = std::min(found, objective(x).sum());
    misses += found > least + 0.5 ? 1 : 0;
  }
  EXPECT_LE(misses, 2);
  EXPECT_LT(values, 16 * CASES);
}

}  // namespace
}  // namespace abic::covariance
