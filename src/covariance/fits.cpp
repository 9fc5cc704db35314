#include "abic/covariance/fits.h"

#include <numbers>

#include "abic/core/batch.h"

namespace abic::covariance {

double likelihood_constant(const Cholesky& total) {
  const auto experiments = static_cast<double>(total.lower().rows());
  return total.log_determinant() + experiments * std::log(2 * std::numbers::pi);
}

FixedAdjustment::FixedAdjustment(JointFactor joint)
    : joint_(std::move(joint)),
      whitener_(joint_.total.whitener()),
      gain_(joint_.total.unwhitened_rows(joint_.loadings)),
      constant_(likelihood_constant(joint_.total)) {}

Fits FixedAdjustment::apply(const Matrix& residuals) const {
  Fits fits;
  fits.theta.resize(0, residuals.cols());
  fits.abic = squared_norms(transform_batch(whitener_, residuals));
  fits.abic.array() += constant_;
  fits.shift = transform_batch(gain_, residuals);
  fits.variance = constant_batch(joint_.variance, residuals.cols());
  return fits;
}

}  // namespace abic::covariance
