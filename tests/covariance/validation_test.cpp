#include "abic/covariance/problem_checks.h"
#include "abic/covariance/room.h"
#include "abic/covariance/rows.h"
#include "support/problems.h"

namespace abic::covariance {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;

ProblemShapes shapes_of(Index r, Index n) {
  return {{"p.h5"},
          {{"sensitivity", {r, n}},
           {"target_sensitivity", {n}},
           {"prior_covariance", {n, n}},
           {"experiment_covariance", {r, r}}},
          {}};
}

TEST(ProblemShapes, GiveTheSize) {
  ProblemShapes shapes = shapes_of(4, 7);
  shapes.arrays["matrices/x"] = {4, 4};
  shapes.arrays["target_names"] = {};
  const ProblemSize size = validate(shapes);
  EXPECT_THAT((std::array{size.experiments, size.targets, size.parameters, size.matrices}),
              ElementsAre(4, 1, 7, 2));
}

TEST(ProblemShapes, AreRefusedWithoutAnyValues) {
  const auto refusal = [](const std::string& path, const std::vector<Index>& shape) {
    ProblemShapes shapes = shapes_of(10'000, 7);
    for (const char* name : {"a", "b", "c", "d", "e"}) {
      shapes.arrays[std::string("matrices/") + name] = {10'000, 10'000};
    }
    shapes.arrays[path] = shape;
    return refusal_of([&] { validate(shapes); });
  };
  EXPECT_THAT(refusal("matrices/f", {10'000, 10'000}),
              StartsWith("p.h5: /matrices/f: has 600000000 entries"));
  EXPECT_THAT(refusal("residual", {3}), StartsWith("p.h5: /residual: is 3, but 10000 experiments"));
  EXPECT_THAT(refusal("parameters/mt", {7, 1}), StartsWith("p.h5: /parameters/mt: is 7×1"));
  EXPECT_THAT(refusal("group_boundaries", {1L << 40, 1L << 40}), HasSubstr("above the limit"));
}

TEST(ProblemValues, AreCheckedByTheirPaths) {
  const auto refusal = [](const std::function<void(Problem&)>& spoil) {
    Problem problem = make_synthetic_problem({4, 70, 2, 1});
    spoil(problem);
    return refusal_of([&] { validate(problem); });
  };
  EXPECT_EQ(refusal([](Problem&) {}), "(not refused)");
  EXPECT_THAT(refusal([](Problem& p) { p.sensitivity(5, 3) = std::nan(""); }),
              StartsWith("/target_sensitivity: entry [1, 3] is NaN"));
  EXPECT_THAT(refusal([](Problem& p) { p.responses.target_names.pop_back(); }),
              StartsWith("/target_names: is 1"));
  EXPECT_THAT(refusal([](Problem& p) {
                Matrix noise = p.responses.experiment_covariance.dense();
                noise(0, 1) = 1;
                p.responses.experiment_covariance = noise;
              }),
              StartsWith("/experiment_covariance: is not symmetric"));
  EXPECT_THAT(refusal([](Problem& p) {
                p.responses.target_names = {"k", "k"};
              }),
              HasSubstr("twice"));
  EXPECT_THAT(refusal([](Problem& p) {
                p.responses.target_calculated = Vector{{std::nan(""), HUGE_VAL}};
              }),
              StartsWith("/target_calculated: entry [1] is infinite"));
  EXPECT_THAT(refusal([](Problem& p) {
                p.labels.group_boundaries = Vector{{2, 1}};
              }),
              HasSubstr("energies that rise"));
}

TEST(Room, TheModelsLimitNeedsOnlyTheSize) {
  const std::vector<ModelSpec> models(6, {.name = "m", .origin = {"job:7"}});
  EXPECT_THAT(refusal_of([&] {
                require_room({10'000, 1, 10, 1}, models);
              }),
              StartsWith("job:7: with this model the job's matrices pass the limit"));
}

TEST(Rows, FollowTheJobAndFindMembersByName) {
  const std::vector<RowSpec> rows = row_specs({{.name = "a"}, {.name = "b"}}, {{"e", {"b", "a"}}});
  ASSERT_EQ(rows.size(), 4);
  EXPECT_THAT(rows[1].members, ElementsAre(1));
  EXPECT_EQ(rows[2].kind, RowSpec::Kind::select);
  EXPECT_EQ(rows[3].name, "e.average");
  EXPECT_THAT(rows[3].members, ElementsAre(1, 0));
}

TEST(Rows, BadModelsAndEnsemblesAreRefusedAtTheirKeys) {
  const auto refusal = [](const std::vector<ModelSpec>& models,
                          const std::vector<EnsembleSpec>& ensembles) {
    return refusal_of([&] { validate(models, ensembles); });
  };
  const Origin job{"job:1", {{"factor", {"job:2"}}, {"models", {"job:3", "job:4"}}}};
  const ModelSpec a{.name = "a"};
  EXPECT_EQ(refusal({{.name = "a", .factor = -1, .origin = job}}, {}),
            "job:2: \"factor\" must not be negative");
  EXPECT_THAT(refusal({{.name = "a", .kind = ModelKind::components, .matrices = {"I", "I"}}}, {}),
              HasSubstr("names \"I\" twice"));
  EXPECT_THAT(refusal({a}, {{"e", {"a", "x"}, job}}), StartsWith("job:4: \"models\" names \"x\""));
  EXPECT_EQ(refusal({a}, {{"e", {"a", "a"}, job}}), "job:4: \"models\" names \"a\" twice");
  EXPECT_THAT(refusal({a, {.name = "e.select"}}, {{"e", {"a"}}}), HasSubstr("taken already"));
}

}  // namespace
}  // namespace abic::covariance
