#include "abic/core/names.h"

#include "support/helpers.h"

namespace abic {
namespace {

using testing::ElementsAre;

TEST(Names, EqualNamesMatchBeforeAlikeOnes) {
  EXPECT_THAT(match_names({"m", "M", "Pu", "0.5"}, {"PU", "M", "0.50", "m"}).positions,
              ElementsAre(3, 1, 0, 2));
}

TEST(Names, ADoubtfulOrRepeatedNameIsNotMatched) {
  const NameMatch match = match_names({"ab", "c", "c", "De", "dE"}, {"AB", "Ab", "c", "de"});
  EXPECT_THAT(match.positions, ElementsAre(-1, 2, -1, -1, -1));
  EXPECT_THAT(match.absent, ElementsAre("ab", "c", "De", "dE"));
  EXPECT_THAT(match.unused, ElementsAre("AB", "Ab", "de"));
  EXPECT_EQ(refusal_of([] { match_names({"a"}, {"a", "a"}); }), "the name \"a\" stands twice");
  EXPECT_EQ(refusal_of([] {
              order_by_name({"a", "b"}, {"a", "bb"}, "row");
            }),
            "has no row named \"b\"; it has \"bb\" instead");
}

TEST(Names, ACountIsToldFromNames) {
  EXPECT_TRUE(are_mere_count({"0", "1", "2"}));
  EXPECT_TRUE(are_mere_count({"V1", "V2"}));
  EXPECT_FALSE(are_mere_count({"a11", "a12"}));
  EXPECT_FALSE(are_mere_count({"1", "3"}));
  EXPECT_FALSE(are_mere_count({}));
}

}  // namespace
}  // namespace abic
