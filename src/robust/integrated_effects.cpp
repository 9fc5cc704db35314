#include <cmath>

#include "abic/core/batch.h"
#include "abic/core/simd_targets.h"
#include "abic/robust/effects.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "robust/integrated_effects.cpp"
#include <hwy/foreach_target.h>

#include "abic/core/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace abic::robust::HWY_NAMESPACE {

using namespace abic::HWY_NAMESPACE;

// row -= factor pivot_row, in the vectors that hold the first `count` entries.
HWY_INLINE void subtract(double* row, double factor, const double* pivot_row, Index count) {
  const Doubles d;
  const auto factors = hn::Set(d, factor);
  for (Index j = 0; j < count; j += LANES) {
    hn::Store(hn::NegMulAdd(factors, hn::Load(d, pivot_row + j), hn::Load(d, row + j)), d, row + j);
  }
}

// Sherman and Morrison's formula. Row and column k would lose their digits by it under a large
// variance, so they are divided by the pivot instead.
void add_variance(double* rows, Index stride, Index size, Index k, double change) {
  double* const pivot_row = rows + k * stride;
  const double shrinkage = 1 / (1 + change * pivot_row[k]);
  for (Index i = 0; i <= size; ++i) {
    if (i == k) continue;
    double* const row = rows + i * stride;
    const double entry = shrinkage * row[k];
    subtract(row, change * entry, pivot_row, size);
    row[k] = entry;
  }
  for (Index j = 0; j < size; ++j) pivot_row[j] *= shrinkage;
}

// The same update for each effect from the last down, in only the triangle that is still needed.
double eliminate(double* rows, Index stride, Index size, double change) {
  double* const pull = rows + size * stride;
  double sum = 0, pivots = 1;
  for (Index k = size - 1; k >= 0; --k) {
    const double* const pivot_row = rows + k * stride;
    const double pivot = 1 + change * pivot_row[k], factor = change / pivot;
    if (!(pivot > 0)) return std::nan("");
    sum += factor * pull[k] * pull[k];
    pivots *= pivot;
    if (k == 0 || pivots > 1e100 || pivots < 1e-100) {
      sum -= std::log(pivots);
      pivots = 1;
    }
    for (Index i = k - 1; i >= 0; --i) {
      subtract(rows + i * stride, factor * pivot_row[i], pivot_row, i + 1);
    }
    subtract(pull, factor * pull[k], pivot_row, k);
  }
  return sum / 2;
}

}  // namespace abic::robust::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace abic::robust {
namespace {

HWY_EXPORT(add_variance);
HWY_EXPORT(eliminate);

}  // namespace

double log_gain_of(double precision, double pull, double change) {
  const double pivot = 1 + change * precision;
  return (change * pull * pull / pivot - std::log(pivot)) / 2;
}

void IntegratedEffects::reset(const Matrix& precision, const Vector& pull,
                              const Vector& variances) {
  const Index size = pull.size();
  rows_.setZero(size + 1, batch_width(size));
  scratch_.setZero(size + 1, batch_width(size));
  rows_.topLeftCorner(size, size) = precision;
  rows_.row(size).head(size) = pull;
  for (Index j = 0; j < size; ++j) {
    if (variances[j] > 0) add_variance(j, variances[j]);
  }
}

void IntegratedEffects::add_variance(Index effect, double change) {
  HWY_DYNAMIC_DISPATCH(add_variance)(rows_.data(), rows_.cols(), rows_.rows() - 1, effect, change);
}

double IntegratedEffects::log_gain(std::span<const Index> effects, double change) {
  const Index size = std::ssize(effects);
  if (size == 1) return log_gain_of(precision(effects[0], effects[0]), pull(effects[0]), change);
  for (Index i = 0; i < size; ++i) {
    for (Index j = 0; j <= i; ++j) scratch_(i, j) = precision(effects[i], effects[j]);
    scratch_(size, i) = pull(effects[i]);
  }
  return HWY_DYNAMIC_DISPATCH(eliminate)(scratch_.data(), scratch_.cols(), size, change);
}

}  // namespace abic::robust
#endif
