#include "abic/covariance/fits.h"

#include <numbers>

#include "abic/core/batch.h"
#include "abic/core/error.h"

namespace abic::covariance {
namespace {

Cholesky factor_of(const Matrix& total) {
  std::optional<Cholesky> factor = Cholesky::of(total);
  if (!factor) {
    throw InputError("G M G' + Ve + Vm is singular to rounding; Vm is too large beside the rest");
  }
  return std::move(*factor);
}

}  // namespace

double likelihood_constant(const Cholesky& total) {
  const auto experiments = static_cast<double>(total.lower().rows());
  return total.log_determinant() + experiments * std::log(2 * std::numbers::pi);
}

FixedAdjustment::FixedAdjustment(const Projection& projection, Matrix total)
    : total_(std::move(total)),
      factor_(factor_of(total_)),
      whitener_(factor_.whitener()),
      gain_(factor_.solve(projection.cross()).transpose()),
      constant_(likelihood_constant(factor_)) {
  const Vector explained = factor_.whiten(projection.cross()).colwise().squaredNorm();
  variance_ = (projection.prior_variance() - explained).cwiseMax(0);
}

Fits FixedAdjustment::apply(const Matrix& residuals) const {
  Fits fits;
  fits.theta.resize(0, residuals.cols());
  fits.abic = squared_norms(transform_batch(whitener_, residuals));
  fits.abic.array() += constant_;
  fits.shift = transform_batch(gain_, residuals);
  fits.variance = constant_batch(variance_, residuals.cols());
  return fits;
}

}  // namespace abic::covariance
