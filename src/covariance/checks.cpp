#include "abic/covariance/checks.h"

#include <algorithm>
#include <cmath>

#include "abic/core/error.h"
#include "abic/core/linalg.h"
#include "abic/core/matrix_checks.h"

namespace abic::covariance {
namespace {

// Rounding to three digits moves an entry by up to this share.
constexpr double TYPED_ROUNDING = 5e-3;

}  // namespace

Matrix checked_covariance(Matrix values, Index origin, double rounding) {
  values = checked_symmetric(std::move(values), origin);
  const auto variances = values.diagonal();
  if (Index lowest = 0; values.size() > 0 &&
                        variances.minCoeff(&lowest) < -rounding * std::abs(variances.maxCoeff())) {
    throw InputError("entry [{0}, {0}] is a negative variance, {1:g}", origin + lowest,
                     variances[lowest]);
  }
  return values;
}

void check_covariance(BlockDiagonal& covariance) {
  try {
    covariance.change_blocks([](const Matrix& values) { return checked_covariance(values); });
  } catch (const InputError&) {
    // The message must name the entry by its place in the whole matrix.
    checked_covariance(covariance.dense());
    throw;
  }
}

BlockDiagonal without_negative_eigenvalues(BlockDiagonal covariance) {
  const auto is_sound = [](const Matrix& values) {
    return values.rows() == 1 || Cholesky::of(values).has_value();
  };
  if (std::ranges::all_of(covariance.blocks(), is_sound, &BlockDiagonal::Block::values)) {
    return covariance;
  }
  double highest = 0, lowest = 0, lowest_in_correlation = 0, squared_correlations = 0;
  for (const BlockDiagonal::Block& block : covariance.blocks()) {
    const Vector eigenvalues = eigenvalues_of(block.values);
    highest = std::max(highest, eigenvalues.maxCoeff());
    lowest = std::min(lowest, eigenvalues.minCoeff());
    // Small variances would hide an impossible correlation, and zero ones would hide from it.
    const Matrix correlation = correlation_of(block.values);
    lowest_in_correlation = std::min(lowest_in_correlation, eigenvalues_of(correlation).minCoeff());
    squared_correlations += correlation.squaredNorm();
  }
  const double typical_row =
      std::sqrt(squared_correlations / static_cast<double>(covariance.size()));
  if (lowest < -TYPED_ROUNDING * highest ||
      lowest_in_correlation < -2 * TYPED_ROUNDING * typical_row) {
    throw InputError(
        "is indefinite beyond rounding, so it is no covariance: its eigenvalues run from {:.3g} to "
        "{:.3g}",
        lowest, highest);
  }
  if (lowest > -1e-14 * highest) return covariance;
  covariance.change_blocks([&](const Matrix& values) {
    if (is_sound(values)) return values;
    const Spectrum spectrum = spectrum_of(values);
    return spectrum.with_values(spectrum.values.cwiseMax(0));
  });
  return covariance;
}

}  // namespace abic::covariance
