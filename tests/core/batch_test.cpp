#include "abic/core/batch.h"

#include "abic/core/histogram.h"
#include "abic/core/linalg.h"
#include "abic/core/panels.h"
#include "abic/core/weights.h"
#include "support/helpers.h"

namespace abic {
namespace {

using Batch = AtEachWidth;
INSTANTIATE_TEST_SUITE_P(, Batch, testing::ValuesIn(available_vector_targets()));

TEST_P(Batch, TransformIsTheMatrixProductAtSizesThatFillNoTile) {
  for (const Index rows : {1, 2, 3, 5, 8, 13, 23}) {
    Matrix matrix = normal_matrix(rows, 11, rows);
    const Matrix batch = normal_matrix(11, 48, 1);
    EXPECT_TRUE(transform_batch(matrix, batch).isApprox(matrix * batch, 1e-14));
    matrix.triangularView<Eigen::StrictlyUpper>().setZero();
    Matrix sum = Matrix::Ones(rows, 48);
    add_transformed_batch(matrix, batch, sum);
    EXPECT_TRUE(sum.isApprox(Matrix::Ones(rows, 48) + matrix * batch, 1e-14));
    EXPECT_TRUE(squared_norms(sum).isApprox(sum.colwise().squaredNorm(), 1e-14));
  }
}

TEST_P(Batch, PanelsMultiplyByAnyLeadingBlockOfATriangle) {
  const Matrix lower = normal_matrix(37, 37, 1).triangularView<Eigen::Lower>();
  for (const Matrix& matrix : {lower, Matrix(lower.transpose())}) {
    const Panels panels(matrix);
    EXPECT_EQ(panels.dense(), matrix);
    for (const Index size : {1, 16, 17, 37}) {
      const Matrix rows = normal_matrix(size % 7, size, 2);
      Matrix product;
      panels.multiply(rows, size, product);
      EXPECT_TRUE(product.leftCols(size).isApprox(rows * matrix.topLeftCorner(size, size), 1e-14));
    }
  }
}

TEST_P(Batch, PanelsOfTheBlocksOfAMatrixAddUpToItsProduct) {
  const Matrix matrix = normal_matrix(37, 41, 1), rows = normal_matrix(3, 37, 2);
  const Panels corner(matrix.bottomRightCorner(32, 9), 5, 32);
  EXPECT_EQ(corner.dense(), matrix.bottomRightCorner(32, 9));
  Matrix product;
  corner.multiply(rows, 41, product);
  Panels(matrix.leftCols(32)).add_product(rows, product);
  Panels(matrix.topRightCorner(5, 9), 0, 32).add_product(rows, product);
  EXPECT_TRUE(product.leftCols(41).isApprox(rows * matrix, 1e-14));
}

TEST(Linalg, InvertsOnBothSidesOfTheSizesWhereItSplitsTheTriangle) {
  for (const Index size : {1, 48, 49, 97, 215}) {
    const Matrix root = normal_matrix(size, 2 * size, 4), covariance = root * root.transpose();
    const Cholesky factor = Cholesky::of(covariance).value_or(Cholesky());
    EXPECT_TRUE(Matrix(factor.whitener() * factor.lower()).isIdentity(1e-13));
    EXPECT_TRUE(Matrix(factor.inverse() * covariance).isIdentity(1e-12));
  }
}

TEST(Linalg, RootReproducesASingularCovarianceWhateverItsUnits) {
  Matrix factor = normal_matrix(5, 2, 3);
  factor.row(1) *= 1e-9;
  factor.row(4).setZero();
  const Matrix covariance = factor * factor.transpose(), square_root = square_root_of(covariance);
  EXPECT_TRUE(correlation_of(square_root * square_root.transpose())
                  .isApprox(correlation_of(covariance), 1e-12));
  EXPECT_NEAR(square_root.row(1).norm() / factor.row(1).norm(), 1, 1e-12);
}

TEST(Linalg, TheRootOfALargeMatrixOfLowRankIsTheSymmetricOne) {
  // With unit variances, and orthogonal columns whose squares sum to 500.
  const Eigen::ArrayXd angles = Eigen::ArrayXd::LinSpaced(1000, 0, 999) * (M_PI / 500);
  Matrix factor(1000, 2);
  factor << angles.cos().matrix(), angles.sin().matrix();
  const Matrix covariance = factor * factor.transpose();
  EXPECT_TRUE(square_root_of(covariance).isApprox(covariance / std::sqrt(500), 1e-10));
}

TEST(Linalg, CholeskyRefusesAnIndefiniteMatrixAndInvertsADefiniteOne) {
  EXPECT_FALSE(Cholesky::of(Matrix{{1, 2}, {2, 1}}));
  const Cholesky factor = Cholesky::of(Matrix{{4, 2}, {2, 3}}).value();
  EXPECT_DOUBLE_EQ(factor.log_determinant(), std::log(8));
  EXPECT_TRUE(factor.inverse().isApprox(Matrix{{3, -2}, {-2, 4}} / 8));
}

TEST_P(Batch, HistogramBinsIncludeTheirUpperEdgeAndNothingIsLost) {
  std::vector<double> counts(HistogramAxis::SLOTS);
  Matrix values = Matrix::Constant(1, BATCH_STEP, 50);
  values.leftCols(8) << -1e300, 0, 0.001, 1, 1.5, 96, 96.5, 1e300;
  HistogramAxis{0, 96}.count(values, 0, 8, counts.data());
  std::vector<double> expected(HistogramAxis::SLOTS);
  expected[0] = expected[1] = expected[97] = 2;
  expected[2] = expected[96] = 1;
  EXPECT_EQ(counts, expected);
}

TEST(Weights, SurviveCriteriaWhoseExponentialsUnderflow) {
  const Vector weights = model_weights(Vector{{5000, 5000 + 2 * std::log(3), INFINITY}});
  EXPECT_TRUE(weights.isApprox(Vector{{0.75, 0.25, 0}}, 1e-11));
  EXPECT_NEAR(chi2_p_value(3, 2), std::exp(-1.5), 1e-15);
}

}  // namespace
}  // namespace abic
