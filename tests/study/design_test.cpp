#include "abic/study/design.h"

#include "support/helpers.h"

namespace abic::study {
namespace {

std::string refusal_of_scans(const std::vector<Scan>& scans) {
  StudyDesign design;
  design.models = {{.name = "m", .kind = covariance::ModelKind::scale}};
  design.scans = scans;
  return refusal_of([&] { validate(design); });
}

TEST(StudyDesign, BadScansAreRefusedAtTheirKeys) {
  const Origin job{"job:1", {{"model", {"job:2"}}, {"to", {"job:4"}}}};
  EXPECT_EQ(refusal_of_scans({{"m", 1, 2, 3}}), "(not refused)");
  EXPECT_EQ(refusal_of_scans({{"x", 1, 2, 3, job}}),
            "job:2: \"model\" names \"x\", which is no model of this job");
  EXPECT_EQ(refusal_of_scans({{"m", 1, 0, 3, job}}), "job:4: \"to\" must be positive");
  EXPECT_EQ(refusal_of_scans({{"m", 1, 2, 60'000}, {"m", 1, 2, 60'000, job}}),
            "job:1: \"scan\" passes the limit of 100000 points in all scans");
}

}  // namespace
}  // namespace abic::study
