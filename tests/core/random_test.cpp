#include "abic/core/random.h"

#include <cmath>
#include <numbers>

#include "support/helpers.h"

namespace abic {
namespace {

using Random = AtEachWidth;
INSTANTIATE_TEST_SUITE_P(, Random, testing::ValuesIn(available_vector_targets()));

double uniform_from(std::uint64_t bits) {
  return (static_cast<double>(bits >> 12) + 0.5) * 0x1p-52;
}

TEST_P(Random, GivesThePublishedPhiloxAnswer) {
  const Vector uniforms = RandomStream{0}.uniforms(0, 2);
  EXPECT_EQ(uniforms[0], uniform_from(0x6627e8d5e169c58d));
  EXPECT_EQ(uniforms[1], uniform_from(0xbc57ac4c9b00dbd8));
}

TEST_P(Random, NormalsAreTheBoxMullerTransformOfTheUniforms) {
  const RandomStream stream{0x123456789abcdef, Purpose::pilot};
  const Vector uniforms = stream.uniforms(1ULL << 40, 200),
               normals = stream.normals(1ULL << 40, 200);
  for (Index i = 0; i < 200; i += 2) {
    const double radius = std::sqrt(-2 * std::log(uniforms[i]));
    const double angle = 2 * std::numbers::pi * uniforms[i + 1];
    EXPECT_NEAR(normals[i], radius * std::cos(angle), 1e-13);
    EXPECT_NEAR(normals[i + 1], radius * std::sin(angle), 1e-13);
  }
}

TEST_P(Random, ASampleDoesNotDependOnItsBatch) {
  const RandomStream stream{7};
  const std::uint64_t first = (1ULL << 32) - 5;
  const Matrix batch = stream.normal_batch(first, 32, 7, 4);
  for (Index column = 0; column < 32; ++column) {
    EXPECT_EQ(Vector(batch.col(column)), Vector(stream.normals(first + column, 11).tail(7)));
  }
}

TEST_P(Random, HighBitsOfSeedAndSampleMatter) {
  const double plain = RandomStream{1}.normals(1, 1)[0];
  EXPECT_NE(plain, RandomStream{1 + (1ULL << 32)}.normals(1, 1)[0]);
  EXPECT_NE(plain, RandomStream{1}.normals(1 + (1ULL << 32), 1)[0]);
  EXPECT_NE(plain, (RandomStream{1, Purpose::pilot}.normals(1, 1)[0]));
}

}  // namespace
}  // namespace abic
