#include "abic/covariance/regression.h"

#include "abic/covariance/prior_product.h"
#include "abic/covariance/rounding.h"

namespace abic::covariance {
namespace {

// Each is one pass over M. Two or three reach WIDEST_RATIO.
constexpr int MOST_REFINEMENTS = 5;
// A singular Ve, as typed or stored, can leave a variance negative by this share of Ve's part.
constexpr double TYPED_SHARE = 1e-9;

// The factor of a matrix whose diagonal is raised just past its rounding errors.
std::optional<Cholesky> shifted_factor(Matrix symmetric, const Vector& magnitudes) {
  symmetric.diagonal() += 16 * EPSILON * static_cast<double>(symmetric.rows()) * magnitudes;
  return Cholesky::of(std::move(symmetric));
}

}  // namespace

Regression Regression::given(const LqFactors& observed) const {
  LqFactors::Parts parts = observed.split(loadings);
  return {std::move(parts.along), remaining + parts.across * parts.across.transpose()};
}

Vector ScaledProblem::magnitudes(const MatrixView& rows) const {
  Vector sums(rows.rows());
  for (Index i = 0; i < rows.rows(); ++i) {
    sums[i] = rows.row(i).cwiseAbs2().dot(parameter_variance.cwiseAbs().transpose());
  }
  return sums;
}

// This is shifted Cholesky QR, in M's inner product. With any approximate L, whiten G first and
// project afterwards: J = (L⁻¹G) M (L⁻¹G)' + L⁻¹Ve L⁻ᵀ. Its two terms are now of order one, so
// their sum keeps its digits, and L times the factor of J is a better L.
std::optional<Cholesky> refined_base_factor(const ScaledProblem& scaled, const Matrix& base) {
  const Index r = base.rows();
  const auto sensitivity = scaled.problem.sensitivity.topRows(r);
  const Matrix noise = scaled.problem.responses.experiment_covariance.dense();
  std::optional<Cholesky> factor =
      shifted_factor(base, base.diagonal() + scaled.magnitudes(sensitivity));
  for (int pass = 0; factor && pass < MOST_REFINEMENTS; ++pass) {
    const Matrix rows = factor->whiten(sensitivity);
    const Matrix whitened = times_prior(rows, *scaled.problem.prior) * rows.transpose() +
                            factor->whiten(factor->whiten(noise).transpose());
    const Vector magnitudes = Vector::Ones(r) + scaled.magnitudes(rows);
    std::optional<Cholesky> correction = Cholesky::of(whitened);
    // J's factor is accurate if J is far from singular, and then so is the product.
    if (correction && correction->inverse_diagonal().maxCoeff() < 100) {
      const Cholesky refined = factor->times(*correction);
      const Vector precision = refined.inverse_diagonal();
      const double rounding = EPSILON * (magnitudes.dot(correction->inverse_diagonal()) +
                                         noise.diagonal().dot(precision));
      const double squared_ratio = base.diagonal().cwiseProduct(precision).maxCoeff();
      if (rounding > REFUSED_ROUNDING || squared_ratio > WIDEST_RATIO * WIDEST_RATIO) break;
      return refined;
    }
    if (!correction) correction = shifted_factor(whitened, magnitudes);
    if (!correction) break;
    factor = factor->times(*correction);
  }
  return std::nullopt;
}

// For any gain k, the quantity s ΔT is k d plus the error (s − k G) ΔT − k ε, where ε has the
// covariance Ve. The error's variance is a sum of two squares, which is Joseph's form. Once k is
// nearly the best gain, the error is nearly independent of d, and regressing it cancels nothing.
RefinedRegression regress(const ScaledProblem& scaled, const Cholesky& base_factor,
                          const MatrixView& rows) {
  const Matrix noise = scaled.problem.responses.experiment_covariance.dense();
  const auto sensitivity = scaled.problem.sensitivity.topRows(noise.rows());
  const Vector vanishing = VANISHING_SHARE * scaled.magnitudes(rows);
  Matrix gain = Matrix::Zero(rows.rows(), noise.rows());
  for (int pass = 1;; ++pass) {
    const Matrix error_rows = rows - gain * sensitivity;
    const Matrix data_part = times_prior(error_rows, *scaled.problem.prior);
    const Matrix noise_part = gain * noise;
    const Matrix with_residual = sensitivity * data_part.transpose() - noise_part.transpose();
    const Matrix correction = base_factor.whiten(with_residual).transpose();
    Matrix remaining = data_part * error_rows.transpose() + noise_part * gain.transpose() -
                       correction * correction.transpose();
    const Vector cancelled = correction.rowwise().squaredNorm();
    const Vector allowed = remaining.diagonal().cwiseAbs() + vanishing;
    if (pass < MOST_REFINEMENTS && (cancelled.array() > allowed.array()).any()) {
      gain += base_factor.unwhitened_rows(correction);
      continue;
    }
    const Vector rounding = EPSILON * scaled.magnitudes(error_rows);
    const Vector slack =
        16 * rounding + vanishing + TYPED_SHARE * (gain.cwiseAbs2() * noise.diagonal());
    for (Index i = 0; i < rows.rows(); ++i) {
      if (remaining(i, i) < 0 && remaining(i, i) >= -slack[i]) remaining(i, i) = 0;
    }
    return {{gain * base_factor.lower() + correction, remaining.selfadjointView<Eigen::Lower>()},
            (rounding - vanishing).cwiseMax(0)};
  }
}

}  // namespace abic::covariance
