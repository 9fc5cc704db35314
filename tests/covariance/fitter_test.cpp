#include "abic/covariance/fitter.h"

#include "abic/covariance/ensemble.h"
#include "support/problems.h"

namespace abic::covariance {
namespace {

// One for each solver, and for the rank-one solver both with its loops unrolled and not.
const std::vector<ModelSpec> SPECS = {
    {.name = "fixed", .kind = ModelKind::fixed, .factor = 3},
    {.name = "scale", .kind = ModelKind::scale},
    {.name = "noisy", .kind = ModelKind::scale, .nugget = std::nullopt},
    {.name = "none", .kind = ModelKind::eigen, .modes = 0},
    {.name = "one", .kind = ModelKind::eigen, .modes = 1},
    {.name = "three", .kind = ModelKind::eigen, .modes = 3},
    {.name = "eight", .kind = ModelKind::eigen, .modes = 8},
    {.name = "each", .kind = ModelKind::diagonal},
    {.name = "families", .kind = ModelKind::diagonal, .by_group = true},
    {.name = "mixture", .kind = ModelKind::components, .matrices = {"Vm", "Ve", "I"}},
};

struct Fixture {
  explicit Fixture(Index experiments)
      : projection(small_projection(experiments)),
        models(make_models(SPECS, projection.responses)) {}

  Matrix residuals(Index width, std::uint64_t seed) const {
    const Matrix total = projection.base() + projection.responses.method_covariance->dense();
    return Cholesky::of(total)->lower() * normal_matrix(total.rows(), width, seed);
  }

  // A short pilot is enough where the test is not about the starts.
  Fitter fitter(Optimizer optimizer) const {
    Fitter made(projection, models, optimizer);
    made.choose_starts([&](Index) { return residuals(BATCH_STEP, 99); });
    return made;
  }

  void expect_dense_minimum(const std::vector<Fits>& all, Index sample, const Vector& residual,
                            double slope) const {
    for (std::size_t i = 0; i < models.size(); ++i) {
      SCOPED_TRACE(models[i].name);
      const Fits& fits = all[i];
      const DenseFit dense(projection, models[i], fits.theta.col(sample), residual);
      EXPECT_NEAR(fits.abic(0, sample), dense.abic, 1e-8 + 1e-10 * std::abs(dense.abic));
      EXPECT_LT((fits.shift.col(sample) - dense.shift).norm(), 1e-11);
      EXPECT_TRUE(fits.variance.col(sample).isApprox(dense.variance, 1e-8));
      EXPECT_TRUE((fits.theta.col(sample).array() >= 0).all());
      EXPECT_LT(dense.steepest, slope);
      EXPECT_THAT(fits.failed, testing::IsEmpty());
    }
  }

  Projection projection;
  std::vector<Model> models;
};

using Solvers = AtEachWidth;
INSTANTIATE_TEST_SUITE_P(, Solvers, testing::ValuesIn(available_vector_targets()));

TEST_P(Solvers, EndAtMinimaOfTheDenseFormulas) {
  const Fixture fixture(13);
  const Matrix residuals = fixture.residuals(32, 1);
  for (const Optimizer optimizer : {Optimizer::automatic, Optimizer::nlopt}) {
    const std::vector<Fits> fits = fixture.fitter(optimizer).fit(residuals, 21);
    for (Index sample = 0; sample < 21; ++sample) {
      fixture.expect_dense_minimum(fits, sample, residuals.col(sample), 3e-3);
    }
  }
}

TEST_P(Solvers, GiveASampleTheSameBitsWhateverItsNeighbours) {
  const Fixture fixture(11);
  const Fitter fitter = fixture.fitter(Optimizer::automatic);
  const Matrix residuals = fixture.residuals(80, 2);
  const std::vector<Fits> all = fitter.fit(residuals, 80);
  const std::vector<Fits> few = fitter.fit(residuals.middleCols(37, 16), 7);
  for (std::size_t i = 0; i < all.size(); ++i) {
    EXPECT_EQ(Matrix(all[i].theta.middleCols(37, 7)), Matrix(few[i].theta.leftCols(7))) << i;
    EXPECT_EQ(Matrix(all[i].abic.middleCols(37, 7)), Matrix(few[i].abic.leftCols(7))) << i;
  }
}

TEST_P(Solvers, FitOneResidualToRoundingAtAnySize) {
  const Fixture fixture(12);
  const Fitter fitter(fixture.projection, fixture.models);
  for (const double size : {0.0, 0.01, 1.0, 30.0}) {
    const Vector residual = size * fixture.residuals(16, 3).col(0);
    fixture.expect_dense_minimum(fitter.fit_one(residual), 0, residual, 1e-6 * (1 + size));
  }
}

TEST(Fitter, LargeMatricesGoThroughLapackToTheSameKindOfMinimum) {
  Fixture fixture(170);
  fixture.models.erase(fixture.models.begin(), fixture.models.end() - 2);
  const Vector residual = fixture.residuals(16, 4).col(0);
  fixture.expect_dense_minimum(Fitter(fixture.projection, fixture.models).fit_one(residual), 0,
                               residual, 1e-6);
}

// With A = I the terms separate, and each θ is max(0, d² - 1).
TEST(Fitter, FindsTheClosedFormOfIndependentExperiments) {
  const Responses responses{{"a", "b", "c"}, {}, {"t"}, Matrix::Identity(3, 3), {}, {}, {}};
  const Projection projection = projection_without_data(responses);
  const std::vector<Model> models =
      make_models({{.name = "each", .kind = ModelKind::diagonal},
                   {.name = "all", .kind = ModelKind::scale, .matrices = {"I"}}},
                  responses);
  const std::vector<Fits> fits = Fitter(projection, models).fit_one(Vector{{3, 0.5, -2}});
  EXPECT_TRUE(fits[0].theta.col(0).isApprox(Vector{{8, 0, 3}}, 1e-12));
  EXPECT_NEAR(fits[1].theta(0, 0), 13.25 / 3 - 1, 1e-12);
}

// One eigenvalue calls for θ near 8, and the other for 1e7; the second minimum is the deeper.
TEST(Fitter, TakesTheLowerOfTwoDistantMinima) {
  const Responses responses{
      {"a", "b"}, {}, {"t"}, Matrix::Identity(2, 2), Matrix{{1, 0}, {0, 1e-6}}, {}, {}};
  const Projection projection = projection_without_data(responses);
  const std::vector<Model> models = make_models({{"scale", ModelKind::scale}}, responses);
  const Fitter fitter(projection, models);
  EXPECT_NEAR(fitter.fit_one(Vector{{3, 2}})[0].theta(0, 0), 8, 0.01);
  EXPECT_GT(fitter.fit_one(Vector{{3, 6}})[0].theta(0, 0), 1e7);
}

TEST(Fitter, ThePilotKeepsMissedMinimaRareWithFewExperiments) {
  Fixture fixture(10);
  fixture.models = {fixture.models[6]};
  Fitter fitter(fixture.projection, fixture.models);
  fitter.choose_starts([&](Index width) { return fixture.residuals(width, 7); });
  const Matrix residuals = fixture.residuals(4000, 8);
  const Matrix abic = fitter.fit(residuals, 4000)[0].abic;
  int missed = 0;
  for (Index sample = 0; sample < 4000; ++sample) {
    missed += abic(0, sample) > fitter.fit_one(residuals.col(sample))[0].abic(0, 0) + 1e-4;
  }
  EXPECT_LE(missed, 8);
}

TEST(Ensemble, SelectsTheLowestAndAveragesWithTheSpread) {
  const auto fits = [](double abic, double shift, double variance) {
    return Fits{Matrix(0, 16),
                Matrix::Constant(1, 16, abic),
                Matrix::Constant(1, 16, shift),
                Matrix::Constant(1, 16, variance),
                {}};
  };
  const EnsembleFits combined =
      combine({2, 0}, {fits(-900, 1, 2), fits(-999, 9, 9), fits(-900 + 2 * std::log(3), 5, 6)});
  EXPECT_EQ(combined.selected(0, 0), 1);
  EXPECT_EQ(combined.select.shift(0, 0), 1);
  EXPECT_EQ(combined.average.abic(0, 0), -900);
  EXPECT_NEAR(combined.average.shift(0, 0), 0.75 * 1 + 0.25 * 5, 1e-12);
  EXPECT_NEAR(combined.average.variance(0, 0), 0.75 * (2 + 1) + 0.25 * (6 + 9), 1e-12);
}

}  // namespace
}  // namespace abic::covariance
