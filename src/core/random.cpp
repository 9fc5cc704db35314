#include "abic/core/random.h"

#include <numbers>

#include "abic/core/batch.h"
#include "abic/core/simd_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/random.cpp"
#include <hwy/foreach_target.h>

#include "abic/core/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace abic::HWY_NAMESPACE {

using Words = hn::ScalableTag<std::uint64_t>;
using Word = hn::Vec<Words>;
// Independent vectors in flight, to hide the latency of the rounds.
constexpr int WAYS = 2;

struct Pair {
  hn::Vec<Doubles> first, second;
};

// The full product of the low 32 bits of each lane.
HWY_INLINE Word multiply_low(Word word, std::uint32_t factor) {
  const hn::ScalableTag<std::uint32_t> halves;
#if HWY_TARGET == HWY_SCALAR
  return hn::MulEven(hn::Set(halves, hn::GetLane(word)), hn::Set(halves, factor));
#else
  return hn::MulEven(hn::BitCast(halves, word), hn::Set(halves, factor));
#endif
}

// 52 bits of two 32-bit words, as the middle of one of 2^52 cells of (0, 1). They become the
// mantissa of a number in [1, 2), from which the subtraction is exact.
HWY_INLINE hn::Vec<Doubles> to_uniform(Word high, Word low) {
  const Word bits = hn::Or(hn::ShiftLeft<32>(high), hn::And(low, hn::Set(Words(), 0xFFFFFFFF)));
  const Word one_to_two = hn::Or(hn::ShiftRight<12>(bits), hn::Set(Words(), 0x3FFULL << 52));
  return hn::BitCast(Doubles(), one_to_two) - hn::Set(Doubles(), 1 - 0x1p-53);
}

// Philox 4x32-10 (Salmon et al., SC11) is a cipher: the seed is its key, and it turns the counter
// (sample, pair, purpose) into 128 random bits. A round multiplies two of the four words by fixed
// constants. Each product's high half, mixed with another word and half the key, becomes one new
// word, and its low half another. The key's halves then grow by the fractions of the golden ratio
// and of √3. Each 32-bit word lives in a 64-bit lane, whose high half is ignored.
HWY_INLINE Pair uniform_pair(const RandomStream& stream, Word sample, Word pair) {
  const Words d;
  Word a = sample, b = hn::ShiftRight<32>(sample), c = pair;
  Word e = hn::Set(d, static_cast<std::uint32_t>(stream.purpose));
  for (std::uint64_t round = 0; round < 10; ++round) {
    const Word from_a = multiply_low(a, 0xD2511F53), from_c = multiply_low(c, 0xCD9E8D57);
    a = hn::Xor(hn::ShiftRight<32>(from_c),
                hn::Xor(b, hn::Set(d, stream.seed + round * 0x9E3779B9)));
    c = hn::Xor(hn::ShiftRight<32>(from_a),
                hn::Xor(e, hn::Set(d, (stream.seed >> 32) + round * 0xBB67AE85)));
    b = from_c;
    e = from_a;
  }
  return {to_uniform(a, b), to_uniform(c, e)};
}

// Box and Muller's transformation. A pair of independent normal numbers has a uniform angle, and a
// radius ρ for which exp(−ρ² / 2) is uniform. It rejects nothing, so a number's position alone
// fixes its bits. The least uniform number is 2⁻⁵³, which makes the largest radius 8.57.
HWY_INLINE Pair to_normals(const Pair& uniform) {
  const Doubles d;
  const auto radius = hn::Sqrt(hn::Set(d, -2) * hn::Log(d, uniform.first));
  const auto angle = hn::Set(d, 2 * std::numbers::pi) * uniform.second;
  return {radius * hn::Cos(d, angle), radius * hn::Sin(d, angle)};
}

void fill_batch(RandomStream stream, std::uint64_t first, Index offset, Matrix& batch) {
  const Doubles d;
  for (Index row = 0; row < batch.rows(); row += 2) {
    const Word pair = hn::Set(Words(), (offset + row) / 2);
    for (Index column = 0; column < batch.cols(); column += WAYS * LANES) {
      Pair uniforms[WAYS];
      for (int way = 0; way < WAYS; ++way) {
        uniforms[way] = uniform_pair(stream, hn::Iota(Words(), first + column + way * LANES), pair);
      }
      for (int way = 0; way < WAYS; ++way) {
        const Pair normals = to_normals(uniforms[way]);
        hn::Store(normals.first, d, &batch(row, column + way * LANES));
        if (row + 1 < batch.rows()) {
          hn::Store(normals.second, d, &batch(row + 1, column + way * LANES));
        }
      }
    }
  }
}

// Row 0 of `pairs` gets the sample's even numbers, and row 1 its odd ones.
void fill_sample(RandomStream stream, std::uint64_t sample, bool normal, Matrix& pairs) {
  for (Index column = 0; column < pairs.cols(); column += LANES) {
    Pair pair = uniform_pair(stream, hn::Set(Words(), sample), hn::Iota(Words(), column));
    if (normal) pair = to_normals(pair);
    hn::Store(pair.first, Doubles(), &pairs(0, column));
    hn::Store(pair.second, Doubles(), &pairs(1, column));
  }
}

}  // namespace abic::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace abic {
namespace {

HWY_EXPORT(fill_batch);
HWY_EXPORT(fill_sample);

Vector draw(const RandomStream& stream, std::uint64_t sample, Index count, bool normal) {
  Matrix pairs(2, batch_width((count + 1) / 2));
  HWY_DYNAMIC_DISPATCH(fill_sample)(stream, sample, normal, pairs);
  Vector numbers(count);
  for (Index i = 0; i < count; ++i) numbers[i] = pairs(i % 2, i / 2);
  return numbers;
}

}  // namespace

Matrix RandomStream::normal_batch(std::uint64_t first, Index width, Index count,
                                  Index offset) const {
  Matrix batch(count, width);
  HWY_DYNAMIC_DISPATCH(fill_batch)(*this, first, offset, batch);
  return batch;
}

Vector RandomStream::normals(std::uint64_t sample, Index count) const {
  return draw(*this, sample, count, true);
}

Vector RandomStream::uniforms(std::uint64_t sample, Index count) const {
  return draw(*this, sample, count, false);
}

}  // namespace abic
#endif
