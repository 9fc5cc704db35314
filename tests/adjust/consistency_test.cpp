#include "abic/adjust/consistency.h"

#include "support/problems.h"

namespace abic::adjust {
namespace {

double chi2_among(const Matrix& total, const Vector& d, const std::vector<Index>& used) {
  const Vector part = d(used);
  return part.dot(PlainInverse(total(used, used)).inverse * part);
}

TEST(Consistency, DeltaChi2IsThatOfARefit) {
  const Matrix total = random_covariance(7, 1);
  const Vector d = 5 * RandomStream{2}.normals(0, 7);
  const std::vector<Index> used = {0, 2, 3, 5, 6};
  const Consistency consistency = consistency_of(*Cholesky::of(total), d, used);
  for (Index i = 0; i < 7; ++i) {
    std::vector<Index> changed = used;
    if (std::erase(changed, i) == 0) changed.push_back(i);
    EXPECT_NEAR(consistency.delta_chi2[i],
                std::abs(chi2_among(total, d, used) - chi2_among(total, d, changed)), 1e-9);
  }
}

TEST(Consistency, TheFilterRemovesWhatRefitsWould) {
  for (std::uint64_t seed = 1; seed <= 10; ++seed) {
    const Matrix total = random_covariance(9, seed);
    const Vector d = 12 * RandomStream{seed}.normals(99, 9);
    const std::vector<Index> all = {0, 1, 2, 4, 5, 6, 7, 8};
    std::vector<Index> left = all, removed;
    while (left.size() > 1 && chi2_among(total, d, left) > 1.2 * static_cast<double>(left.size())) {
      removed.push_back(std::ranges::min(left, {}, [&](Index i) {
        std::vector<Index> others = left;
        std::erase(others, i);
        return chi2_among(total, d, others);
      }));
      std::erase(left, removed.back());
    }
    EXPECT_EQ(filtered_out(*Cholesky::of(total), d, all, {}), removed);
  }
}

}  // namespace
}  // namespace abic::adjust
