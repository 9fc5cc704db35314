#include "abic/adjust/results.h"

#include "abic/core/weights.h"
#include "support/problems.h"

namespace abic::adjust {
namespace {

using covariance::ModelKind;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr Index R = 5, T = 2, N = 12;

// Two nuclides with two reactions of three groups each, all correlated.
covariance::Problem labelled_problem(const Matrix& prior) {
  covariance::Problem problem;
  problem.sensitivity = normal_matrix(R + T, N, 1);
  problem.prior = std::make_shared<covariance::PriorInMemory>(
      std::vector<covariance::PriorBlock>{{0, 0, prior}});
  covariance::Responses& responses = problem.responses;
  responses.experiment_names = {"a", "b", "c", "d", "e"};
  responses.target_names = {"core", "cask"};
  responses.experiment_covariance = random_covariance(R, 3);
  responses.method_covariance = random_covariance(R, 4);
  responses.residual = 25 * RandomStream{5}.normals(0, R);
  responses.target_calculated = Vector{{1.25, -2}};
  for (Index j = 0; j < N; ++j) {
    problem.labels.zaid.push_back(j < 6 ? 92235 : 92238);
    problem.labels.mt.push_back(j % 6 < 3 ? 18 : 102);
    problem.labels.group.push_back(j % 3 + 1);
  }
  problem.labels.group_boundaries = Vector{{1, 10, 100, 1000}};
  return problem;
}

testing::AssertionResult close(const Matrix& found, const Matrix& expected) {
  if (found.size() == expected.size() && found.reshaped().isApprox(expected.reshaped(), 1e-9)) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << "found\n" << found << "\nand not\n" << expected;
}

Vector vector_of(const std::vector<double>& values) {
  return Eigen::Map<const Vector>(values.data(), std::ssize(values));
}

class Adjust : public testing::Test {
 protected:
  // The adjusted parameters' mean and covariance, with Vm scaled by `factor`.
  struct Dense {
    Vector shift;
    Matrix covariance;
    double chi2, likelihood;
  };

  Dense dense(double factor, const std::vector<Index>& used = {0, 1, 2, 3, 4}) const {
    const covariance::Responses& responses = problem.responses;
    const Matrix g = experiments(used, Eigen::indexing::all);
    const Matrix own =
        (responses.experiment_covariance + factor * *responses.method_covariance).dense();
    const PlainInverse total(g * prior * g.transpose() + Matrix(own(used, used)));
    const Vector d = (*responses.residual)(used);
    const Matrix gain = prior * g.transpose() * total.inverse;
    const double chi2 = d.dot(total.inverse * d);
    return {gain * d, prior - gain * g * prior, chi2, chi2 + total.log_determinant};
  }

  std::string refusal(const AdjustmentPlan& plan) const {
    return refusal_of([&] { adjust(problem, plan); });
  }

  const Matrix prior = random_covariance(N, 2);
  covariance::Problem problem = labelled_problem(prior);
  const Matrix experiments = problem.sensitivity.topRows(R);
  const Matrix targets = problem.sensitivity.bottomRows(T);
  const AdjustmentPlan stated = {.models = {{.name = "stated"}}};
};

TEST_F(Adjust, TargetsExperimentsAndParametersAreThoseOfTheDenseFormulas) {
  const Results results = adjust(problem, stated);
  const Dense expected = dense(1);
  const Vector shift = targets * expected.shift;
  const Vector sd = (targets * expected.covariance * targets.transpose()).diagonal().cwiseSqrt();
  EXPECT_TRUE(close(results.targets.shift, shift));
  EXPECT_TRUE(close(results.targets.sd, sd));
  EXPECT_TRUE(
      close(results.targets.adjusted, Vector{{1.25 * (1 + shift[0]), -2 * (1 + shift[1])}}));
  EXPECT_TRUE(close(results.targets.adjusted_sd, Vector{{1.25 * sd[0], 2 * sd[1]}}));
  EXPECT_TRUE(close(results.parameters.shift, expected.shift));
  EXPECT_TRUE(close(results.parameters.sd, expected.covariance.diagonal().cwiseSqrt()));
  EXPECT_TRUE(close(results.experiments.residual_after,
                    *problem.responses.residual - experiments * expected.shift));
  EXPECT_TRUE(close(results.experiments.data_sd_after.cwiseAbs2(),
                    (experiments * expected.covariance * experiments.transpose()).diagonal()));
  EXPECT_NEAR(results.rows[0].chi2, expected.chi2, 1e-9);
  EXPECT_NEAR(results.rows[0].p_value, chi2_p_value(expected.chi2, R), 1e-9);
  // The numbers of this problem are of order 1, and so are its shifts.
  EXPECT_THAT(results.notes, testing::Each(HasSubstr("below -100%")));
}

TEST_F(Adjust, RankingsAreOrderedAndAddUp) {
  const Results results = adjust(problem, stated);
  const Dense expected = dense(1);
  const Vector target = targets.row(0);
  const Vector shares = target.cwiseProduct(expected.covariance * target);
  const UncertaintyRanking& nuclides = results.by_nuclide;
  ASSERT_THAT(nuclides.target, ElementsAre("core", "core", "cask", "cask"));
  for (const int i : {0, 1}) {
    const Index first = nuclides.source.name[i] == "U-235" ? 0 : 6;
    EXPECT_NEAR(nuclides.variance[i], shares.segment(first, 6).sum(), 1e-9);
  }
  EXPECT_NEAR(vector_of(results.by_reaction.variance).head(4).sum(), shares.sum(), 1e-9);
  EXPECT_NEAR(vector_of(results.by_pair.prior_variance).head(10).sum(), target.dot(prior * target),
              1e-9);

  const ShiftRanking& shifts = results.largest_shifts;
  const Vector sigmas = expected.shift.cwiseQuotient(prior.diagonal().cwiseSqrt());
  ASSERT_EQ(shifts.index.size(), N);
  EXPECT_TRUE(close(vector_of(shifts.shift_in_sigmas), sigmas(shifts.index)));
  const Vector sizes = vector_of(shifts.shift_in_sigmas).cwiseAbs();
  EXPECT_TRUE(std::is_sorted(sizes.begin(), sizes.end(), std::greater()));
  EXPECT_EQ(shifts.low_energy[0], std::pow(10, shifts.index[0] % 3));
}

TEST_F(Adjust, AnAverageHasTheMomentsOfItsMixture) {
  const Results results = adjust(
      problem,
      {.models = {{.name = "other", .factor = 0}, {.name = "low"}, {.name = "high", .factor = 3}},
       .ensembles = {{"two", {"high", "low"}}}});
  const Dense low = dense(1), high = dense(3);
  const double weight = 1 / (1 + std::exp((low.likelihood - high.likelihood) / 2));
  ASSERT_TRUE(weight > 0.01 && weight < 0.99) << weight;
  const Vector gap = low.shift - high.shift;
  const Vector variance = (weight * low.covariance + (1 - weight) * high.covariance).diagonal() +
                          weight * (1 - weight) * gap.cwiseAbs2();
  EXPECT_EQ(results.adopted, "two.average");
  EXPECT_TRUE(close(results.rows[4].mixture, Vector{{0, weight, 1 - weight}}));
  EXPECT_TRUE(close(results.rows[3].shift, targets * (weight > 0.5 ? low : high).shift));
  EXPECT_TRUE(close(results.parameters.shift, high.shift + weight * gap));
  EXPECT_TRUE(close(results.parameters.sd, variance.cwiseSqrt()));
}

TEST_F(Adjust, ExcludedExperimentsAreNamedAndNotFitted) {
  const Results results =
      adjust(problem, {.selection = {.exclude = {{"d"}, {"a"}}}, .adopted = "Stated"});
  EXPECT_EQ(results.adopted, "stated");
  EXPECT_EQ(results.degrees_of_freedom, 3);
  EXPECT_EQ(results.experiments.status[3], ExperimentStatus::excluded);
  EXPECT_TRUE(close(results.parameters.shift, dense(1, {1, 2, 4}).shift));
}

TEST_F(Adjust, ABadPlanIsRefusedAtItsOwnPlace) {
  problem.responses.origin.place = "p.h5";
  const Origin job{"job:1", {{"exclude", {"job:2", "job:3"}}, {"adopt", {"job:4"}}}};
  EXPECT_THAT(refusal({.selection = {.exclude = {{"a"}, {"x"}}, .origin = job}}),
              testing::StartsWith("job:3: \"exclude\" names \"x\""));
  EXPECT_EQ(refusal({.selection = {.exclude = {{"*"}}, .origin = job}}),
            "job:2: every experiment is excluded");
  EXPECT_THAT(refusal({.adopted = "best", .origin = job}), testing::StartsWith("job:4: \"adopt\""));
  EXPECT_THAT(refusal({.filter = Chi2Filter{.limit = 0}}), HasSubstr("must be positive"));
  EXPECT_THAT(
      refusal({.models = {{.name = "m", .kind = ModelKind::eigen, .modes = 9, .origin = job}}}),
      testing::StartsWith("job:1: model \"m\": the rank 9"));
  problem.responses.residual.reset();
  EXPECT_THAT(refusal({.origin = job, .limit = LimitSpec{}}),
              testing::StartsWith("p.h5: has no /residual"));
}

TEST(ParameterSds, OfALargeProblemComeOnRequest) {
  const covariance::Problem problem = covariance::make_synthetic_problem({60, 2800, 1, 1});
  Results results = adjust(problem, {.models = {{.name = "stated"}}});
  EXPECT_EQ(results.parameters.sd.size(), 0);
  add_parameter_sds(results);
  ASSERT_EQ(results.parameters.sd.size(), 2800);
  const ShiftRanking& shifts = results.largest_shifts;
  EXPECT_TRUE(close(results.parameters.sd(shifts.index), vector_of(shifts.sd)));
}

}  // namespace
}  // namespace abic::adjust
