#include "abic/core/histogram.h"

#include "abic/core/batch.h"
#include "abic/core/simd_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/histogram.cpp"
#include <hwy/foreach_target.h>

#include "abic/core/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace abic::HWY_NAMESPACE {

void count_values(const HistogramAxis& axis, const double* values, Index samples, double* counts) {
  // Several sets of counters, so that equal values in a row do not wait for each other.
  constexpr Index CHUNK = 32 * BATCH_STEP, WAYS = 4, SLOTS = HistogramAxis::SLOTS;
  const Doubles d;
  const hn::Rebind<std::int32_t, decltype(d)> whole;
  const auto low = hn::Set(d, axis.low);
  const auto scale = hn::Set(d, HistogramAxis::BINS / (axis.high - axis.low));
  HWY_ALIGN std::int32_t slots[CHUNK];
  std::int32_t found[WAYS][SLOTS] = {};
  for (Index first = 0; first < samples; first += CHUNK) {
    const Index size = std::min(CHUNK, samples - first);
    for (Index i = 0; i < size; i += hn::Lanes(d)) {
      const auto place = hn::Ceil((hn::Load(d, values + first + i) - low) * scale);
      const auto slot =
          hn::Min(hn::IfThenElseZero(place > hn::Zero(d), place), hn::Set(d, SLOTS - 1));
      hn::Store(hn::DemoteTo(whole, slot), whole, slots + i);
    }
    Index i = 0;
    for (; i + WAYS <= size; i += WAYS) {
      for (Index way = 0; way < WAYS; ++way) ++found[way][slots[i + way]];
    }
    for (; i < size; ++i) ++found[0][slots[i]];
  }
  for (Index slot = 0; slot < SLOTS; ++slot) {
    std::int32_t sum = 0;
    for (const auto& way : found) sum += way[slot];
    counts[slot] += sum;
  }
}

}  // namespace abic::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace abic {

HWY_EXPORT(count_values);

void HistogramAxis::count(const Matrix& batch, Index row, Index samples, double* counts) const {
  HWY_DYNAMIC_DISPATCH(count_values)(*this, &batch(row, 0), samples, counts);
}

}  // namespace abic
#endif
