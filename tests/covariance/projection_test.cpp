#include "abic/covariance/projection.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "abic/covariance/checks.h"
#include "abic/covariance/fits.h"
#include "abic/covariance/prior_spectrum.h"
#include "support/problems.h"

namespace abic::covariance {
namespace {

using testing::HasSubstr;

// M is cut into blocks at `cut`.
Problem problem_with(const Matrix& prior, Index cut, Index experiments, std::uint64_t seed) {
  const Index size = prior.rows(), rest = size - cut;
  Problem problem;
  problem.sensitivity = normal_matrix(experiments + 1, size, seed + 1);
  problem.prior = std::make_shared<PriorInMemory>(
      std::vector<PriorBlock>{{0, 0, prior.topLeftCorner(cut, cut)},
                              {0, cut, prior.topRightCorner(cut, rest)},
                              {cut, cut, prior.bottomRightCorner(rest, rest)}});
  problem.responses = {numbered_names("experiment", experiments),
                       {},
                       {"target"},
                       random_covariance(experiments, seed + 2),
                       random_covariance(experiments, seed + 3),
                       {},
                       {}};
  return problem;
}

RC_GTEST_PROP(Projection, Equation17IsEquation12, (std::uint64_t seed)) {
  const Index parameters = *rc::gen::inRange(2, 12), experiments = *rc::gen::inRange(1, 8);
  const Matrix prior = random_covariance(parameters, seed);
  const Problem problem =
      problem_with(prior, *rc::gen::inRange<Index>(1, parameters), experiments, seed);
  const Vector d = normal_matrix(experiments, 1, seed + 4);
  const Matrix g = problem.sensitivity.topRows(experiments),
               target = problem.sensitivity.bottomRows(1);
  const Matrix noise =
      (problem.responses.experiment_covariance + *problem.responses.method_covariance).dense();

  const PlainInverse of_prior(prior), of_noise(noise), of_total(g * prior * g.transpose() + noise);
  const PlainInverse of_precision(of_prior.inverse + g.transpose() * of_noise.inverse * g);
  const double equation_12 = of_prior.log_determinant + of_noise.log_determinant +
                             of_precision.log_determinant + d.dot(of_total.inverse * d) +
                             static_cast<double>(experiments) * std::log(2 * std::numbers::pi);
  const Vector change = of_precision.inverse * g.transpose() * of_noise.inverse * d;

  const Projection projection = project(problem);
  const Fits fits = FixedAdjustment(joint_factor(projection, *problem.responses.method_covariance))
                        .apply(constant_batch(d, BATCH_STEP));
  RC_ASSERT(std::abs(fits.abic(0, 0) - equation_12) < 1e-9);
  RC_ASSERT(std::abs(fits.shift(0, 0) - target.row(0).dot(change)) < 1e-9);
  RC_ASSERT(std::abs(fits.variance(0, 0) -
                     (target * of_precision.inverse * target.transpose())(0, 0)) < 1e-9);
}

TEST(Projection, IsTheSameWhereManyRowsOfGAreZero) {
  const Matrix prior = random_covariance(700, 1);
  Problem problem = problem_with(prior, 310, 69, 1);
  Matrix& rows = problem.sensitivity;
  for (Index i = 0; i < rows.rows(); ++i) {
    if (i % 5 != 0) rows.row(i).head(310).setZero();
    if (i % 2 != 0) rows.row(i).tail(390).setZero();
  }
  EXPECT_TRUE(project(problem).joint.isApprox(rows * prior * rows.transpose(), 1e-13));
}

// Parameters 0, 1 and 4 are correlated and singular, 2 is alone, and 3 has no variance.
Matrix scattered_prior() {
  const Vector shared{{1, 2, 0, 0, -1}};
  Matrix prior = shared * shared.transpose();
  prior(2, 2) = 5;
  return prior;
}

TEST(Floor, RaisesTheEigenvaluesOfTheWholeMatrix) {
  const Spectrum spectrum = spectrum_of(scattered_prior());
  Problem problem = problem_with(scattered_prior(), 2, 2, 1);
  problem.responses.method_covariance = Matrix::Zero(2, 2);
  apply_floor(problem, 0.5);
  EXPECT_TRUE(dense_prior(*problem.prior, 5)
                  .isApprox(spectrum.with_values(spectrum.values.cwiseMax(0.5)), 1e-13));
  EXPECT_TRUE(problem.responses.method_covariance->dense().isApprox(0.5 * Matrix::Identity(2, 2)));
}

TEST(Loadings, ReproduceTheProjectionOfASingularPrior) {
  const Problem problem = problem_with(scattered_prior(), 2, 3, 1);
  const Matrix loadings = prior_loadings(problem);
  EXPECT_TRUE((loadings * loadings.transpose()).isApprox(project(problem).joint, 1e-12));
}

TEST(Loadings, RefuseAnIndefinitePriorAndNameTheFloor) {
  Matrix prior = scattered_prior();
  prior(0, 4) = prior(4, 0) = -1.001;
  EXPECT_THAT(refusal_of([&] { prior_loadings(problem_with(prior, 2, 3, 1)); }),
              HasSubstr("\"floor\""));
}

TEST(Projection, NamesTheExperimentThatRepeatsOthers) {
  Problem problem = problem_with(random_covariance(6, 1), 2, 3, 1);
  problem.sensitivity.row(2) = 0.1 * (problem.sensitivity.row(0) + problem.sensitivity.row(1));
  problem.responses.experiment_covariance = 0 * problem.responses.experiment_covariance;
  EXPECT_THAT(refusal_of([&] { project(problem); }),
              testing::AllOf(HasSubstr("not positive definite"), HasSubstr("experiment 3")));
}

TEST(Projection, RefusesANegativeTargetVariance) {
  Problem problem = problem_with(Matrix{{1, 2}, {2, 1}}, 1, 1, 1);
  problem.sensitivity = Matrix{{1, 1}, {1, -1}};
  EXPECT_THAT(refusal_of([&] { project(problem); }), HasSubstr("\"target\" is negative"));
}

TEST(Checks, ATypedTableLosesItsSmallNegativeEigenvalues) {
  const Matrix square_root = normal_matrix(20, 3, 4), exact = square_root * square_root.transpose();
  const Matrix typed =
      exact.unaryExpr([](double value) { return std::stod(fmt::format("{:.3g}", value)); });
  ASSERT_LT(eigenvalues_of(typed).minCoeff(), -1e-4);
  const Matrix mended = without_negative_eigenvalues(typed).dense();
  EXPECT_GT(eigenvalues_of(mended).minCoeff(), -1e-12);
  EXPECT_TRUE(mended.isApprox(exact, 5e-3));
}

TEST(Checks, AnImpossibleCorrelationIsRefusedHoweverSmallItsVariances) {
  const Matrix matrix{{1, 0, 0}, {0, 1e-8, 1.2e-8}, {0, 1.2e-8, 1e-8}};
  EXPECT_THAT(refusal_of([&] { without_negative_eigenvalues(matrix); }), HasSubstr("indefinite"));
}

TEST(Models, ATieAtTheCutIsRefusedWithRanksThatWork) {
  Responses responses = small_projection(4).responses;
  responses.method_covariance = Matrix(Vector{{3, 2, 2, 1}}.asDiagonal());
  EXPECT_THAT(refusal_of([&] {
                make_models({{.name = "m", .kind = ModelKind::eigen, .modes = 2}}, responses);
              }),
              HasSubstr("rank 1 or rank 3 works"));
}

TEST(Models, GroupsComeInOrderOfFirstAppearance) {
  Responses responses = small_projection(4).responses;
  responses.experiment_groups = {"z", "a", "z", "m"};
  const Model model =
      make_models({{.name = "m", .kind = ModelKind::diagonal, .by_group = true}}, responses)[0];
  Matrix sum = Matrix::Zero(4, 4);
  model.add_to(sum, Vector{{1, 2, 3}});
  EXPECT_EQ(sum, Matrix(Vector{{1, 2, 1, 3}}.asDiagonal()));
}

}  // namespace
}  // namespace abic::covariance
