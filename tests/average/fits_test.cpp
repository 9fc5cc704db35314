#include "abic/average/fits.h"

#include "abic/average/averager.h"
#include "abic/average/closure.h"
#include "abic/core/linalg.h"
#include "support/helpers.h"

namespace abic::average {
namespace {

using testing::HasSubstr;

Analysis one_model(const std::string& formula, std::vector<GaussianPrior> priors) {
  Analysis analysis;
  analysis.observables = {{"first", {priors.front().parameter, "job.toml:9"}}};
  FitModel& model = analysis.models.emplace_back();
  model.name = "model";
  model.priors = std::move(priors);
  model.parts = {{0, {formula, "job.toml:3"}, 0, 1}};
  model.bounds = {{-100}, {100}};
  return analysis;
}

// At x = 1, 2, ...
Observations observe(const Matrix& samples) {
  Observations observations;
  observations.points = points_at(Vector::LinSpaced(samples.rows(), 1, samples.rows()));
  observations.set_samples(samples);
  return observations;
}

FitTable fit(const Analysis& analysis, const Observations& observations) {
  const Matrix no_grid;
  return Averager(analysis, observations, no_grid).average(runner::Ranks::alone()).fits;
}

class FitsAtEachWidth : public AtEachWidth {};

TEST_P(FitsAtEachWidth, AConstantIsTheWeightedMeanOfThePointsAndThePrior) {
  const Observations data = observe(normal_matrix(19, 45, 1).array() + 3);
  Analysis analysis = one_model("a", {{"a", 1, 0.5}});
  analysis.models[0].bounds[0] = {12, 1, 3};
  const FitTable fits = fit(analysis, data);
  for (const auto& [row, kept] : {std::pair(0, 8), {1, 19}, {2, 17}}) {
    const Matrix inverse = Cholesky::of(data.covariance.bottomRightCorner(kept, kept))->inverse();
    const double precision = inverse.sum() + 4;
    const double mean = ((inverse * data.mean.tail(kept)).sum() + 4) / precision;
    const Vector misfit = data.mean.tail(kept).array() - mean;
    const double chi2 = misfit.dot(inverse * misfit), cut = 19 - kept;
    EXPECT_NEAR(fits.mean(row, 0), mean, 1e-12);
    EXPECT_NEAR(fits.sd(row, 0), 1 / std::sqrt(precision), 1e-12);
    EXPECT_NEAR(fits.values(row, FitTable::CRITERIA), chi2 + 2 + 2 * cut, 1e-9);
    EXPECT_NEAR(fits.values(row, FitTable::CRITERIA + 1), chi2 + 3 - 4 / precision + 3 * cut, 1e-9);
  }
}

INSTANTIATE_TEST_SUITE_P(, FitsAtEachWidth, testing::ValuesIn(available_vector_targets()));

TEST(Fits, StartElsewhereIfThePriorMeansFail) {
  const Observations data = observe(normal_matrix(4, 50, 2).array() * 0.01 + 2);
  // These start at a maximum, outside the domain, at a pole and at a kink.
  for (const auto& [formula, start, best] : {std::tuple("a^2", 0.0, std::sqrt(2.0)),
                                             {"sqrt(a)", -0.1, 4},
                                             {"1/a", 0, 0.5},
                                             {"abs(a)", 0, 2}}) {
    const FitTable fits = fit(one_model(formula, {{"a", start, 10}}), data);
    EXPECT_NEAR(std::abs(fits.mean(0, 0)), best, 0.02) << formula;
  }
}

TEST(Fits, AnOverflowOnlyRejectsATrialStep) {
  const Observations data = observe(normal_matrix(4, 50, 3).array() + 1e4);
  const FitTable fits = fit(one_model("exp(exp(a))", {{"a", -3, 1000}}), data);
  EXPECT_NEAR(fits.mean(0, 0), std::log(std::log(1e4)), 1e-4);
}

TEST(Fits, ConvergeOnDataOfTenDigits) {
  const Vector truth = (-0.3 * Vector::LinSpaced(8, 1, 8)).array().exp();
  const Matrix samples =
      truth.asDiagonal() * (normal_matrix(8, 100, 4) * 1e-9 + Matrix::Ones(8, 100));
  const FitTable fits = fit(one_model("A*exp(-E*x)", {{"E", 1, 1}, {"A", 2, 2}}), observe(samples));
  EXPECT_NEAR(fits.mean(0, 0), 0.3, 1e-10);
}

TEST(Fits, NameThePointThatMakesTheCovarianceSingular) {
  const Analysis analysis = one_model("a", {{"a", 0, 1}});
  const auto refusal = [&](const Matrix& samples) {
    return refusal_of([&] { fit(analysis, observe(samples)); });
  };
  EXPECT_THAT(refusal(normal_matrix(6, 6, 5)), HasSubstr("6 samples are too few"));
  EXPECT_EQ(refusal(normal_matrix(6, 7, 5)), "(not refused)");
  for (std::uint64_t seed = 0; seed < 50; ++seed) {
    Matrix samples = normal_matrix(6, 40, seed);
    samples.row(1) = 0.1 * samples.row(3) - 7 * samples.row(4);
    EXPECT_THAT(refusal(samples), HasSubstr("the point at x = 2 repeats others"));
    samples.row(2).setConstant(0.1);
    EXPECT_THAT(refusal(samples), HasSubstr("the variance at x = 3 is 0"));
  }
}

TEST(Closure, DrawsHaveTheStatedMeanAndCovariance) {
  Closure closure = {one_model("a", {{"a", 0, 1}}), {}, {40'000}};
  closure.truth = {points_at(Eigen::Vector3d(1, 2, 4)), {"2*x", ""}, 0.5, 0.6, 0.7, {0}};
  DataSets data_sets(closure);
  data_sets.draw(3);
  const Observations data = observe(data_sets.samples({{40'000}}));
  Matrix covariance(3, 3);
  covariance << 1.49, 1.2, 1.44, 1.2, 4.49, 4.8, 1.44, 4.8, 16.49;
  EXPECT_TRUE(data.mean.isApprox(Eigen::Vector3d(2, 4, 8), 0.01));
  EXPECT_LT(((40'000 * data.covariance).array() / covariance.array() - 1).abs().maxCoeff(), 0.06);
}

}  // namespace
}  // namespace abic::average
