// Small problems, and the paper's formulas written out densely as the reference for the solvers.
#pragma once

#include <cmath>
#include <numbers>

#include "abic/covariance/model.h"
#include "abic/covariance/prior_product.h"
#include "abic/covariance/projection.h"
#include "abic/covariance/synthetic.h"
#include "support/helpers.h"

namespace abic {

inline covariance::Projection small_projection(Index experiments, Index targets = 2,
                                               std::uint64_t seed = 5) {
  return covariance::project(covariance::make_synthetic_problem({experiments, 280, targets, seed}));
}

inline Matrix random_covariance(Index size, std::uint64_t seed) {
  const Matrix root = normal_matrix(size, 2 * size, seed);
  return Matrix(root * root.transpose()).selfadjointView<Eigen::Lower>();
}

inline Matrix dense_prior(const covariance::Prior& prior, Index parameters) {
  return covariance::times_prior(Matrix::Identity(parameters, parameters), prior);
}

// Experiments that depend on no parameter, so that A = Ve.
inline covariance::Projection projection_without_data(const covariance::Responses& responses) {
  const auto no_prior =
      std::make_shared<covariance::PriorInMemory>(std::vector<covariance::PriorBlock>());
  const Index rows = responses.experiments() + responses.targets();
  return covariance::project(covariance::Problem{Matrix::Zero(rows, 1), no_prior, responses, {}});
}

// Gauss-Jordan elimination in long double, which shares nothing with the product's algebra.
struct PlainInverse {
  explicit PlainInverse(const Matrix& matrix) {
    const Index size = matrix.rows();
    std::vector<long double> a(matrix.data(), matrix.data() + matrix.size());
    for (Index k = 0; k < size; ++k) {
      const long double pivot = std::exchange(a[k * size + k], 1);
      log_determinant += static_cast<double>(std::log(pivot));
      for (Index j = 0; j < size; ++j) a[k * size + j] /= pivot;
      for (Index i = 0; i < size; ++i) {
        if (i == k) continue;
        const long double factor = std::exchange(a[i * size + k], 0);
        for (Index j = 0; j < size; ++j) a[i * size + j] -= factor * a[k * size + j];
      }
    }
    inverse.resize(size, size);
    std::copy(a.begin(), a.end(), inverse.data());
  }

  Matrix inverse;
  double log_determinant = 0;
};

// Eqs. 16, 17, 21 and 6 at one θ.
struct DenseFit {
  DenseFit(const covariance::Projection& projection, const covariance::Model& model,
           const Vector& theta, const Vector& d) {
    Matrix total = projection.base();
    model.add_to(total, theta);
    const PlainInverse plain(total);
    const Vector z = plain.inverse * d;
    const Matrix cross = projection.cross();
    abic = plain.log_determinant + d.dot(z) + 2 * static_cast<double>(model.q()) +
           static_cast<double>(d.size()) * std::log(2 * std::numbers::pi);
    shift = cross.transpose() * z;
    variance = projection.prior_variance() -
               Matrix(cross.transpose() * Matrix(plain.inverse * cross)).diagonal();
    for (Index k = 0; k < model.q(); ++k) {
      const Matrix term = model.terms[k].dense();
      const double trace = term.cwiseProduct(plain.inverse).sum();
      const double slope = 1 - z.dot(term * z) / trace;
      steepest = std::max(steepest, std::abs(std::min(slope, theta[k] * trace)));
    }
  }

  double abic = 0;
  Vector shift, variance;
  // The largest relative slope that the bound θ ≥ 0 leaves free: zero at a local minimum.
  double steepest = 0;
};

}  // namespace abic
