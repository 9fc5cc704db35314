#include "abic/covariance/checks.h"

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

Matrix without_negative_eigenvalues(Matrix covariance) {
  if (covariance.isDiagonal(0) || Cholesky::of(covariance)) return covariance;
  const Spectrum spectrum = spectrum_of(covariance);
  const double highest = spectrum.values.maxCoeff(), lowest = spectrum.values.minCoeff();
  // Small variances would hide an impossible correlation, and zero ones would hide from it.
  const Matrix correlation = correlation_of(covariance);
  const double typical_row = correlation.norm() / std::sqrt(correlation.rows());
  if (lowest < -TYPED_ROUNDING * highest ||
      eigenvalues_of(correlation).minCoeff() < -2 * TYPED_ROUNDING * typical_row) {
    throw InputError(
        "is indefinite beyond rounding, so it is no covariance: its eigenvalues run from {:.3g} to "
        "{:.3g}",
        lowest, highest);
  }
  if (lowest > -1e-14 * highest) return covariance;
  return spectrum.with_values(spectrum.values.cwiseMax(0));
}

}  // namespace abic::covariance
