#include "study/tally_kernels.h"

#include "abic/core/batch.h"
#include "abic/core/simd_targets.h"
#include "abic/core/weights.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "study/tally_kernels.cpp"
#include <hwy/foreach_target.h>

#include "abic/core/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace abic::study::HWY_NAMESPACE {

using namespace abic::HWY_NAMESPACE;

using Lanes = hn::Vec<Doubles>;

HWY_INLINE double sum_of(Lanes lanes) {
  return hn::GetLane(hn::SumOfLanes(Doubles(), lanes));
}

void measure(ErrorKernel& result) {
  const ErrorKernel kernel = result;
  const Doubles d;
  const Lanes inverse = hn::Set(d, 1 / kernel.scale), one = hn::Set(d, 1);
  const Lanes bound = hn::Set(d, NORMAL_95 * NORMAL_95) * inverse * inverse;
  const Lanes samples = hn::Set(d, static_cast<double>(kernel.samples));
  Lanes sum = hn::Zero(d), covered = hn::Zero(d), number = hn::Iota(d, 0);
  for (Index i = 0; i < batch_width(kernel.samples); i += LANES, number += hn::Set(d, LANES)) {
    const auto counts = number < samples;
    const Lanes shift = hn::Load(d, kernel.shift + i);
    const Lanes error =
        hn::IfThenElseZero(counts, (shift - hn::Load(d, kernel.true_shift + i)) * inverse);
    const Lanes miss =
        hn::IfThenElseZero(counts, (shift - hn::Load(d, kernel.ideal_shift + i)) * inverse);
    const auto is_covered = error * error <= bound * hn::Load(d, kernel.variance + i);
    hn::Store(error, d, kernel.errors + i);
    hn::Store(error * error, d, kernel.squares + i);
    hn::Store(miss * miss, d, kernel.misses + i);
    sum += error;
    covered += hn::IfThenElseZero(hn::And(counts, is_covered), one);
  }
  result.error_sum = sum_of(sum);
  result.covered = sum_of(covered);
}

// TILE by TILE pairs of rows at a time. A tile that overhangs the last row repeats it.
void multiply_rows(const Matrix& batch, Eigen::Map<Matrix>& products) {
  constexpr int TILE = LANES >= 8 ? 4 : 3;
  const Doubles d;
  const Index rows = batch.rows();
  for (Index top = 0; top < rows; top += TILE) {
    for (Index left = 0; left <= top; left += TILE) {
      const double *down[TILE], *across[TILE];
      Lanes sums[TILE][TILE], plain[TILE];
      for (int i = 0; i < TILE; ++i) {
        down[i] = &batch(std::min(top + i, rows - 1), 0);
        across[i] = &batch(std::min(left + i, rows - 1), 0);
        plain[i] = hn::Zero(d);
        for (Lanes& sum : sums[i]) sum = hn::Zero(d);
      }
      for (Index column = 0; column < batch.cols(); column += LANES) {
        for (int i = 0; i < TILE; ++i) {
          const Lanes value = hn::Load(d, down[i] + column);
          plain[i] += value;
          for (int j = 0; j < TILE; ++j) {
            sums[i][j] = hn::MulAdd(value, hn::Load(d, across[j] + column), sums[i][j]);
          }
        }
      }
      for (int i = 0; i < TILE; ++i) {
        if (top + i < rows && left == 0) products(rows, top + i) += sum_of(plain[i]);
        for (int j = 0; j < TILE; ++j) {
          if (top + i < rows && left + j <= top + i) {
            products(top + i, left + j) += sum_of(sums[i][j]);
          }
        }
      }
    }
  }
}

}  // namespace abic::study::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace abic::study {

HWY_EXPORT(measure);
HWY_EXPORT(multiply_rows);

void measure_errors(ErrorKernel& kernel) {
  HWY_DYNAMIC_DISPATCH(measure)(kernel);
}

void add_products(const Matrix& batch, Eigen::Map<Matrix> products) {
  HWY_DYNAMIC_DISPATCH(multiply_rows)(batch, products);
}

}  // namespace abic::study
#endif
