#include "abic/nuclear/regroup.h"

#include <algorithm>

#include "support/helpers.h"

namespace abic::nuclear {
namespace {

Vector random_grid(Index groups, std::uint64_t seed) {
  Vector edges = (20 * RandomStream{seed}.uniforms(0, groups + 1)).array().exp();
  std::ranges::sort(edges);
  return edges;
}

TEST(Regrouping, SharesAGroupByItsOverlapsInLethargy) {
  const Regrouping regrouping(Vector{{0, 1, 1000, 1e37}}, Vector{{1, 10, 1e4}});
  const Vector profile{{-5, 3, 7}};
  EXPECT_TRUE(regrouping.apply(profile).isApprox(Vector{{1, 9}}));
  EXPECT_DOUBLE_EQ(regrouping.outside(profile), 5);
  EXPECT_NEAR(regrouping.split(profile), 1, 1e-12);
}

TEST(Regrouping, KeepsTheSumOfWhatIsInRange) {
  for (std::uint64_t seed = 1; seed <= 200; ++seed) {
    const auto groups = static_cast<Index>(1 + seed % 17);
    const Regrouping regrouping(random_grid(groups, seed),
                                random_grid(static_cast<Index>(1 + seed % 11), seed + 1000));
    const Vector profile = RandomStream{seed}.uniforms(1, groups);
    EXPECT_NEAR(regrouping.apply(profile).sum() + regrouping.outside(profile), profile.sum(),
                1e-12);
  }
}

TEST(Regrouping, LeavesAProfileOnItsOwnGridAlone) {
  Vector grid = random_grid(30, 1);
  grid[0] = 0;
  const Vector profile = RandomStream{2}.normals(0, 30);
  EXPECT_EQ(Regrouping(grid, grid).apply(profile), profile);
}

}  // namespace
}  // namespace abic::nuclear
