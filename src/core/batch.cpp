#include "abic/core/batch.h"

#include "abic/core/interruption.h"
#include "abic/core/simd_targets.h"
#include "core/batch_product.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/batch.cpp"
#include <hwy/foreach_target.h>

#include "abic/core/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace abic::HWY_NAMESPACE {

// ROWS by VECTORS sums stay in registers while the batch's rows go by. It takes as many columns
// from `column` on as fill them, and returns the first that is left.
template <int ROWS, int VECTORS>
HWY_INLINE Index transform_columns(const BatchProduct& product, Index column) {
  const Doubles d;
  for (; column + VECTORS * LANES <= product.width; column += VECTORS * LANES) {
    double* out = product.result + column;
    const double* in = product.batch + column;
    hn::Vec<Doubles> sums[ROWS][VECTORS];
    for (int i = 0; i < ROWS; ++i) {
      for (int v = 0; v < VECTORS; ++v) {
        sums[i][v] =
            product.adds ? hn::Load(d, out + i * product.result_stride + v * LANES) : hn::Zero(d);
      }
    }
    for (Index k = 0; k < product.depth; ++k) {
      hn::Vec<Doubles> values[VECTORS];
      for (int v = 0; v < VECTORS; ++v) values[v] = hn::Load(d, in + k * product.width + v * LANES);
      for (int i = 0; i < ROWS; ++i) {
        const auto factor = hn::Set(d, product.matrix[i * product.matrix_stride + k]);
        for (int v = 0; v < VECTORS; ++v) sums[i][v] = hn::MulAdd(factor, values[v], sums[i][v]);
      }
    }
    for (int i = 0; i < ROWS; ++i) {
      for (int v = 0; v < VECTORS; ++v) {
        hn::Store(sums[i][v], d, out + i * product.result_stride + v * LANES);
      }
    }
  }
  return column;
}

// AVX-512 has 32 vector registers, and the narrower x86 targets have 16.
constexpr int MOST_ROWS = LANES >= 8 ? 8 : 6;

template <int ROWS>
void transform_rows(BatchProduct product) {
  // The zeros that end these rows, as in a lower triangle, are skipped.
  const auto is_zero = [&](Index k) {
    for (int i = 0; i < ROWS; ++i) {
      if (product.matrix[i * product.matrix_stride + k] != 0) return false;
    }
    return true;
  };
  while (product.depth > 0 && is_zero(product.depth - 1)) --product.depth;
  // A multiply-add waits for the last one on its sum, so few rows need more columns at a time.
  Index column = 0;
  if constexpr (ROWS == 1) column = transform_columns<ROWS, 8>(product, column);
  if constexpr (2 * ROWS < MOST_ROWS + 1) column = transform_columns<ROWS, 4>(product, column);
  transform_columns<ROWS, 2>(product, column);
}

// Takes ROWS rows at a time, and then what is left in one smaller piece.
template <int ROWS>
void transform_from(BatchProduct& product) {
  // A pilot's batch of a thousand experiments takes seconds.
  const bool is_long = product.depth * product.width > 1'000'000;
  for (; product.rows >= ROWS; product.rows -= ROWS) {
    if (is_long) throw_if_stopped();
    transform_rows<ROWS>(product);
    product.matrix += ROWS * product.matrix_stride;
    product.result += ROWS * product.result_stride;
  }
  if constexpr (ROWS > 1) {
    if (product.rows > 0) transform_from<ROWS - 1>(product);
  }
}

void transform(BatchProduct product) {
  transform_from<MOST_ROWS>(product);
}

void sum_squares(const Matrix& batch, Matrix& norms) {
  const Doubles d;
  for (Index column = 0; column < batch.cols(); column += LANES) {
    auto sum = hn::Zero(d);
    for (Index row = 0; row < batch.rows(); ++row) {
      const auto value = hn::Load(d, &batch(row, column));
      sum = hn::MulAdd(value, value, sum);
    }
    hn::Store(sum, d, &norms(0, column));
  }
}

Index current_width() {
  return LANES;
}

std::int64_t current_target() {
  return HWY_TARGET;
}

}  // namespace abic::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "abic/core/error.h"
#include "abic/core/text.h"

namespace abic {
namespace {

HWY_EXPORT(transform);
HWY_EXPORT(sum_squares);
HWY_EXPORT(current_target);
HWY_EXPORT(current_width);

BatchProduct product_of(const MatrixView& matrix, const Matrix& batch, Matrix& result, bool adds) {
  return {matrix.data(),        matrix.rows(), matrix.cols(),
          matrix.outerStride(), batch.data(),  batch.cols(),
          result.data(),        result.cols(), adds};
}

std::string name_of(std::int64_t target) {
  return target == HWY_AVX3 ? "AVX-512" : hwy::TargetName(target);
}

const std::vector<std::int64_t>& available_targets() {
  static const std::vector<std::int64_t> targets = hwy::SupportedAndGeneratedTargets();
  return targets;
}

}  // namespace

void compute(const BatchProduct& product) {
  HWY_DYNAMIC_DISPATCH(transform)(product);
}

Matrix transform_batch(const MatrixView& matrix, const Matrix& batch) {
  Matrix result(matrix.rows(), batch.cols());
  compute(product_of(matrix, batch, result, false));
  return result;
}

void add_transformed_batch(const MatrixView& matrix, const Matrix& batch, Matrix& sum) {
  compute(product_of(matrix, batch, sum, true));
}

Matrix constant_batch(const Vector& sample, Index width) {
  Matrix batch(sample.size(), width);
  for (Index row = 0; row < batch.rows(); ++row) batch.row(row).setConstant(sample[row]);
  return batch;
}

Matrix squared_norms(const Matrix& batch) {
  Matrix norms(1, batch.cols());
  HWY_DYNAMIC_DISPATCH(sum_squares)(batch, norms);
  return norms;
}

std::string vector_target() {
  return name_of(HWY_DYNAMIC_DISPATCH(current_target)());
}

Index vector_width() {
  return HWY_DYNAMIC_DISPATCH(current_width)();
}

std::vector<std::string> available_vector_targets() {
  std::vector<std::string> names;
  for (const std::int64_t target : available_targets()) names.push_back(name_of(target));
  return names;
}

void limit_vector_target(const std::string& name) {
  for (const std::int64_t target : available_targets()) {
    // Highway gives wider targets lower bits.
    if (lower_case(name_of(target)) == lower_case(name)) return hwy::DisableTargets(target - 1);
  }
  throw InputError("this CPU has no vector target \"{}\"; it has {}", name,
                   fmt::join(available_vector_targets(), ", "));
}

}  // namespace abic
#endif
