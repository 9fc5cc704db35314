// Counter-based random numbers (Philox 4x32-10). A number depends only on the seed, the purpose,
// the sample and its position in the sample: never on the rank or on what was drawn before.
#pragma once

#include <cstdint>

#include "abic/core/matrix.h"

namespace abic {

enum class Purpose : std::uint32_t { samples, pilot, starts, synthetic, chain };

struct RandomStream {
  std::uint64_t seed = 0;
  Purpose purpose = Purpose::samples;

  // A batch whose entry (i, j) is standard normal number `offset` + i of sample `first` + j.
  // `offset` is even, and `width` is a batch's.
  Matrix normal_batch(std::uint64_t first, Index width, Index count, Index offset = 0) const;

  // The first `count` standard normal numbers of one sample: the same as its column of a batch.
  Vector normals(std::uint64_t sample, Index count) const;

  // Uniform on (0, 1). They come from the same bits as the sample's normals, so use one or the
  // other.
  Vector uniforms(std::uint64_t sample, Index count) const;
};

}  // namespace abic
