#include "abic/covariance/fits.h"

#include <numbers>

#include "abic/core/batch.h"

namespace abic::covariance {

double likelihood_constant(const Factor& total) {
  const auto experiments = static_cast<double>(total.size());
  return total.log_determinant() + experiments * std::log(2 * std::numbers::pi);
}

FixedAdjustment::FixedAdjustment(JointFactor joint)
    : joint_(std::move(joint)),
      gain_(joint_.total.unwhitened_rows(joint_.loadings)),
      constant_(likelihood_constant(joint_.total)) {}

Matrix FixedAdjustment::chi2(const Matrix& residuals) const {
  const Factor& total = joint_.total;
  return squared_norms(total.low_rank() != nullptr
                           ? total.whiten(residuals)
                           : transform_batch(total.inverse_triangle(), residuals));
}

Fits FixedAdjustment::apply(const Matrix& residuals, Matrix chi2) const {
  Fits fits;
  fits.theta.resize(0, residuals.cols());
  fits.abic = std::move(chi2);
  fits.abic.array() += constant_;
  fits.shift = transform_batch(gain_, residuals);
  fits.variance = constant_batch(joint_.variance, residuals.cols());
  return fits;
}

}  // namespace abic::covariance
