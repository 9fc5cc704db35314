#include "abic/io/base/uncertain_number.h"

#include <tuple>

#include "support/helpers.h"

namespace abic::io {
namespace {

TEST(UncertainNumber, TheUsualFormsGiveTheNearestDoubles) {
  const std::vector<std::tuple<const char*, double, double>> cases = {
      {"0.5(5)", 0.5, 0.5},
      {"0.41624(12)", 0.41624, 0.00012},
      {"1.2(1.0)", 1.2, 1},
      {"1.2(13)", 1.2, 1.3},
      {"-12(3)", -12, 3},
      {" +.50 (5) ", 0.5, 0.05},
      {"1.(2)", 1, 2},
      {"0(0.5)", 0, 0.5},
      {"1.0(1)e-3", 1e-3, 1e-4},
      {"−1.25(30)E+2", -125, 30},
      {"0.5 +- 0.25", 0.5, 0.25},
      {"-1e+3+-2e-1", -1000, 0.2},
      {"3 ± 1", 3, 1},
      {"(1.0+/-0.1)e-3", 1e-3, 1e-4}};
  for (const auto& [text, mean, sd] : cases) {
    const std::optional<UncertainNumber> number = parse_uncertain_number(text);
    ASSERT_TRUE(number) << text;
    EXPECT_EQ(number->mean, mean) << text;
    EXPECT_EQ(number->sd, sd) << text;
  }
}

TEST(UncertainNumber, OtherTextGivesNothing) {
  for (const char* text : {"", "0.5", "0.5()", "(5)", "0.5(5", "0.5(-5)", "1e-3(1)", "1(2)3",
                           "1.2(3)(4)", "1 +- -1", "1 +-", "a(1)", "1(1)e999", "1.2.3(4)"}) {
    EXPECT_FALSE(parse_uncertain_number(text)) << text;
  }
}

}  // namespace
}  // namespace abic::io
