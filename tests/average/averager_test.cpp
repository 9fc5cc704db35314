#include "abic/average/averager.h"

#include <array>

#include "abic/average/grid.h"
#include "abic/average/results.h"
#include "abic/core/interruption.h"
#include "support/helpers.h"

namespace abic::average {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

// The means 4, 1, 2 and 3 at x = 1 to 4, uncorrelated, each with a standard error of one.
Observations four_means() {
  Observations data;
  data.points = {{"x"}, {"series"}, Matrix::Zero(2, 4)};
  data.points.coordinates.row(0) << 1, 2, 3, 4;
  data.mean = Eigen::Vector4d(4, 1, 2, 3);
  data.covariance = Matrix::Identity(4, 4);
  return data;
}

// A constant under a flat prior, fitted to the last four, three and two points.
AnalysisSpec three_ranges() {
  const ModelSpec model = {.name = "level",
                           .parts = {{.formula = {"a", "job:2"}}},
                           .priors = {{"a", 0, 1e8, "job:3"}},
                           .x_min = {1, 2, 3},
                           .origin = {"job:1"}};
  return {.models = {model}, .observables = {{"twice", {"2*a", "job:9"}}}};
}

Task task_of(const AnalysisSpec& spec) {
  Task task = {{}, four_means(), {}};
  task.analysis = analysis_of(spec, task.observations.points);
  task.grid = default_grid(task.analysis, task.observations.points);
  return task;
}

Average average_of(const std::vector<std::array<double, 3>>& scores_means_and_sds) {
  RunningAverage running(1);
  for (const auto& row : scores_means_and_sds) running.add(row[0], std::span(row).subspan(1));
  return running.averages().front();
}

TEST(Averager, AveragesPlainMeansByTheirClosedForm) {
  const Results results = average(runner::Ranks::alone(), task_of(three_ranges()), {"Read."});
  const Eigen::Array3d means(2.5, 2, 2.5), variances(1. / 4, 1. / 3, 1. / 2), chi2(5, 2, 0.5);
  const Eigen::Array3d charged(1, 2, 3);
  ASSERT_EQ(results.weightings.size(), 2);
  for (const Weighting& found : results.weightings) {
    const double charge = found.criterion == BAIC ? 2 : 3;
    Eigen::Array3d weights = (-(chi2 + charge * charged) / 2).exp();
    weights /= weights.sum();
    const double mean = (weights * means).sum();
    const double statistical = std::sqrt((weights * variances).sum());
    const double systematic = std::sqrt((weights * (means - mean).square()).sum());
    EXPECT_TRUE(found.weights.isApprox(weights.matrix(), 1e-9)) << found.name();
    EXPECT_NEAR(found.observables[0].mean, 2 * mean, 1e-9);
    EXPECT_NEAR(found.observables[0].statistical, 2 * statistical, 1e-9);
    EXPECT_NEAR(found.observables[0].systematic, 2 * systematic, 1e-9);
    ASSERT_EQ(found.function.size(), 101);
    EXPECT_NEAR(found.function.back().total(), std::hypot(statistical, systematic), 1e-9);
  }
  // With two degrees of freedom, the p-value is exp(-χ²/2).
  EXPECT_NEAR(results.p_value(1), std::exp(-1), 1e-9);
  EXPECT_EQ(results.leading().criterion, BAIC);
  EXPECT_EQ(results.label(1), "level [2, 4]");
  EXPECT_THAT(results.notes, ElementsAre("Read.", HasSubstr("PPIC is absent")));
}

TEST(Averager, GivesTheSameBitsWhenPreparedForMany) {
  AnalysisSpec spec = three_ranges();
  spec.models[0].x_max.assign(30, 4);
  const Task task = task_of(spec);
  Averager averager(task.analysis, task.observations, task.grid);
  const AveragedFits dealt = averager.average(runner::Ranks::alone());
  averager.prepare_for_many();
  const AveragedFits alone = averager.average(runner::Ranks::alone());
  EXPECT_EQ(dealt.fits.weights(BPIC), alone.fits.weights(BPIC));
  EXPECT_EQ(dealt.criteria[1].estimates[0].total(), alone.criteria[1].estimates[0].total());
}

TEST(Averager, StopsOnRequest) {
  const StopToken stop([] { return true; });
  EXPECT_THROW(average(runner::Ranks::alone(), task_of(three_ranges())), Interrupted);
}

TEST(Averager, WeightsFinishedFitsByBaicAndTheirProbabilities) {
  Matrix values = Matrix::Constant(2, FitTable::columns_for(1), NAN);
  values.leftCols(FitTable::DOF) << 0, 1, 2, 0, 3, 0;
  values.col(FitTable::CHI2) << 5, 3;
  values.rightCols(2) << 10, 2, 14, 2;
  const FinishedFits fits = {{"a", "b"}, {"E"}, {values, Eigen::Vector2d(1, 3)}};
  const Results results = average(fits, Subset::subspace);
  EXPECT_NEAR(results.fits.criterion(0, BAIC), 9, 1e-12);
  EXPECT_TRUE(results.leading().weights.isApprox(Eigen::Vector2d(0.25, 0.75), 1e-12));
  EXPECT_NEAR(results.leading().observables[0].mean, 13, 1e-12);
}

TEST(RunningAverage, SurvivesHugeScoresTinySpreadsAndFailedFits) {
  const Average found =
      average_of({{INFINITY, NAN, NAN}, {1e6, 1e9, 2}, {1e6 - 2 * std::log(3), 1e9 + 4, 2}});
  EXPECT_NEAR(found.mean, 1e9 + 3, 1e-6);
  EXPECT_NEAR(found.statistical, 2, 1e-9);
  EXPECT_NEAR(found.systematic, std::sqrt(3), 1e-6);
}

TEST(RunningAverage, DoesNotDependOnWhenAWildCandidateComes) {
  // Each of the last three has no weight in the end, though it may have all of it for a time.
  std::vector<std::array<double, 3>> rows = {
      {0, 1, 1}, {0, 3, 1}, {1000, 1e20, 1e20}, {2000, NAN, INFINITY}, {9000, 1e300, 1e300}};
  do {
    const Average found = average_of(rows);
    EXPECT_NEAR(found.mean, 2, 1e-14);
    EXPECT_NEAR(found.statistical, 1, 1e-14);
    EXPECT_NEAR(found.systematic, 1, 1e-14);
  } while (std::ranges::next_permutation(rows, {}, [](auto& row) { return row[0]; }).found);
}

TEST(RunningAverage, IsUndefinedWhereACandidateWithWeightIs) {
  EXPECT_TRUE(std::isnan(average_of({{0, 1, 1}, {50, INFINITY, 1}}).mean));
  const Average without_sd = average_of({{0, 1, 1}, {0, 3, NAN}});
  EXPECT_EQ(without_sd.mean, 2);
  EXPECT_TRUE(std::isnan(without_sd.statistical));
}

TEST(AnalysisSpec, IsValidatedWithoutAReader) {
  const auto refusal = [](const auto& change) {
    AnalysisSpec spec = three_ranges();
    change(spec.models[0]);
    return refusal_of([&] { validate(spec, four_means().points); });
  };
  EXPECT_EQ(refusal([](ModelSpec&) {}), "(not refused)");
  EXPECT_EQ(refusal([](ModelSpec& model) { model.probability = NAN; }),
            "job:1: \"probability\" must be positive");
  EXPECT_EQ(refusal([](ModelSpec& model) { model.priors[0].parameter = "x"; }),
            "job:3: \"x\" is the name of a variable");
  EXPECT_THAT(refusal([](ModelSpec& model) { model.x_max.assign(400'000, 4); }),
              HasSubstr("\"x_max\" takes the job above the limit"));
}

}  // namespace
}  // namespace abic::average
