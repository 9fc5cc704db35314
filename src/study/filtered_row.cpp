#include "abic/study/filtered_row.h"

#include <cmath>
#include <numeric>

namespace abic::study {

covariance::Fits fit_filtered(const covariance::JointFactor& stated,
                              const adjust::Chi2Filter& filter, const Matrix& residuals,
                              Index samples) {
  const Index width = residuals.cols();
  const Matrix zeros = Matrix::Zero(stated.variance.size(), width);
  covariance::Fits fits{
      Matrix(0, width), Matrix::Constant(1, width, std::nan("")), zeros, zeros, {}};
  std::vector<Index> all(residuals.rows());
  std::iota(all.begin(), all.end(), 0);
  for (Index sample = 0; sample < samples; ++sample) {
    const Vector residual = residuals.col(sample);
    std::vector<Index> left = all;
    for (const Index i : adjust::filtered_out(stated.total, residual, all, filter)) {
      std::erase(left, i);
    }
    const LqFactors factors = covariance::factors_among(stated.total, left);
    const LqFactors::Parts parts = factors.split(stated.loadings);
    fits.shift.col(sample) = parts.along * factors.triangle().whiten(Vector(residual(left)));
    fits.variance.col(sample) = stated.variance + parts.across.rowwise().squaredNorm();
  }
  return fits;
}

// Two LQ factorisations and an inverse.
double filtered_cost(Index experiments) {
  const auto r = static_cast<double>(experiments);
  return r * r * (r + 100);
}

}  // namespace abic::study
