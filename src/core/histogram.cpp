#include "abic/core/histogram.h"

#include <algorithm>
#include <array>

namespace abic {

void HistogramAxis::count(std::span<const double> values, double* counts) const {
  // Counting down from the top makes truncation round up. The steps are apart so that the first
  // one is vectorised, and runs of equal slots do not wait for each other in the second.
  constexpr Index CHUNK = 256, WAYS = 4;
  const double scale = BINS / (high - low);
  std::array<int, CHUNK> slots;
  std::array<std::array<int, SLOTS>, WAYS> found = {};
  for (Index first = 0; first < std::ssize(values); first += CHUNK) {
    const Index size = std::min(CHUNK, std::ssize(values) - first);
    const Eigen::Map<const Eigen::ArrayXd> chunk(values.data() + first, size);
    Eigen::Array<double, Eigen::Dynamic, 1, 0, CHUNK> depth = (SLOTS - 1) - (chunk - low) * scale;
    depth = depth.max(0).min(SLOTS - 1);
    for (Index i = 0; i < size; ++i) slots[i] = static_cast<int>(depth[i]);
    // The clamp is for NaN alone.
    for (Index i = 0; i < size; ++i) ++found[i % WAYS][std::min<unsigned>(slots[i], SLOTS - 1)];
  }
  for (const auto& way : found) {
    for (Index slot = 0; slot < SLOTS; ++slot) counts[SLOTS - 1 - slot] += way[slot];
  }
}

}  // namespace abic
