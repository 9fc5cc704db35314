#include "abic/core/weights.h"

#include <boost/math/special_functions/gamma.hpp>

namespace abic {

Vector model_weights(const Vector& criteria) {
  const double lowest = criteria.minCoeff();
  const Vector weights =
      criteria.unaryExpr([lowest](double value) { return std::exp((lowest - value) / 2); });
  return weights / weights.sum();
}

double chi2_p_value(double chi2, double degrees_of_freedom) {
  if (degrees_of_freedom <= 0 || !std::isfinite(chi2)) return std::nan("");
  using InDouble = boost::math::policies::policy<boost::math::policies::promote_double<false>>;
  return boost::math::gamma_q(degrees_of_freedom / 2, std::max(chi2, 0.0) / 2, InDouble());
}

}  // namespace abic
