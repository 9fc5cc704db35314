#include "abic/average/least_squares.h"

#include "abic/core/interruption.h"
#include "abic/core/linalg.h"
#include "support/helpers.h"

namespace abic::average {
namespace {

TEST(JacobianFactor, GivesWhatTheNormalEquationsDo) {
  for (const auto& [count, points] : {std::pair(1, 1), {3, 9}, {7, 2}}) {
    const Matrix jacobian = normal_matrix(count, points, 1);
    const Vector widths = Vector::LinSpaced(count, 0.5, 3);
    const Matrix prior = widths.array().pow(-2).matrix().asDiagonal();
    const Cholesky normal = *Cholesky::of(jacobian * jacobian.transpose() + prior);
    JacobianFactor factor;
    ASSERT_TRUE(factor.compute(jacobian, widths));
    const Matrix& v = factor.covariance_factor();
    EXPECT_TRUE(Matrix(v.transpose() * v).isApprox(normal.inverse(), 1e-12));
    EXPECT_NEAR(factor.log_determinant(), normal.log_determinant(), 1e-12);
    EXPECT_NEAR(factor.prior_trace(prior.rows()), (prior * normal.inverse()).trace(), 1e-12);
  }
}

TEST(JacobianFactor, DoesNotDependOnTheUnitsOfTheParameters) {
  const Matrix jacobian = normal_matrix(3, 5, 2);
  const Vector units = Eigen::Vector3d(1e-150, 1, 1e150);
  JacobianFactor plain, scaled;
  ASSERT_TRUE(plain.compute(jacobian, Vector::Ones(3)));
  ASSERT_TRUE(scaled.compute(units.cwiseInverse().asDiagonal() * jacobian, units));
  const Matrix found = scaled.covariance_factor() * units.cwiseInverse().asDiagonal();
  EXPECT_TRUE(found.isApprox(plain.covariance_factor(), 1e-12));
}

TEST(LeastSquares, StartsAnywhereAndStopsOnRequest) {
  Observations observations;
  observations.points = {{"x"}, {""}, Matrix::Zero(2, 1)};
  observations.mean = Vector::Constant(1, 4);
  observations.covariance = Matrix::Constant(1, 1, 1e-8);
  const Window window(observations, {0}, 0);
  const FormulaText text = {"a^2", "job.toml:3"};
  const Formula formula(std::vector<Piece>{{&text}}, {.parameters = {"a"}});
  CompiledModel model = {formula, {}, Vector::Ones(1), Vector::Constant(1, 10)};
  model.scales = model.prior_widths;

  LeastSquares fit;
  fit.bind(model, window, 1);
  {
    const StopToken token([] { return true; });
    EXPECT_THROW(fit.descend_from(Vector::Ones(1)), Interrupted);
  }
  for (const double side : {-1, 1}) {
    ASSERT_EQ(fit.descend_from(Vector::Constant(1, 30 * side)), Failure::none);
    EXPECT_NEAR(fit.parameters()[0], 2 * side, 1e-9);
  }
}

}  // namespace
}  // namespace abic::average
