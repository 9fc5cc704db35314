#include "abic/average/uncorrelated.h"

#include <algorithm>

#include "abic/core/linalg.h"

namespace abic::average {
namespace {

// A fit that is expected to leave less than this share of its points' variance leaves only
// rounding.
constexpr double LEAST_LEFT = 1e-12;

// G R G' + D D', from G R.
Matrix meat_of(const Matrix& g_r, const JacobianFactor& factor) {
  const auto g = factor.basis().leftCols(g_r.cols());
  const auto d = factor.basis().rightCols(g_r.rows());
  return g_r * g.transpose() + d * d.transpose();
}

}  // namespace

Matrix sandwich_root(const MatrixView& correlation, const JacobianFactor& factor) {
  const Matrix meat = meat_of(factor.basis().leftCols(correlation.rows()) * correlation, factor);
  return meat.allFinite() ? Matrix(square_root_of(meat).transpose()) : meat;
}

ExpectedChi2 expected_chi2(const MatrixView& correlation, const JacobianFactor& factor,
                           Index inputs) {
  const Index points = correlation.rows();
  Matrix g(factor.basis().rows(), points + inputs);
  g.leftCols(points) = factor.basis().leftCols(points);
  g.rightCols(inputs) = factor.basis().rightCols(inputs);
  // The covariance of the residuals r. It begins as R.
  Matrix left = Matrix::Identity(g.cols(), g.cols());
  left.topLeftCorner(points, points) = correlation;
  const Matrix g_r = g * left;
  left.noalias() -= g_r.transpose() * g;
  left.noalias() += g.transpose() * (meat_of(g_r.leftCols(points), factor) * g - g_r);
  const double mean = left.trace();
  const double beyond_fit = mean - (g * left).cwiseProduct(g).sum();
  if (!(beyond_fit > LEAST_LEFT * static_cast<double>(left.rows())))
    return {std::max(mean, 0.0), 1};
  return {mean, left.squaredNorm() / beyond_fit};
}

}  // namespace abic::average
