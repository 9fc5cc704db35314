#include "abic/core/batch.h"

#include "abic/core/interruption.h"
#include "abic/core/simd_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/batch.cpp"
#include <hwy/foreach_target.h>

#include "abic/core/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace abic::HWY_NAMESPACE {

// ROWS by two vectors of sums stay in registers while the batch's rows go by.
template <int ROWS>
void transform_rows(const MatrixView& matrix, Index first, const Matrix& batch, bool adding,
                    Matrix& result) {
  const Doubles d;
  // The zeros that end these rows, as in a lower triangle, are skipped.
  Index depth = matrix.cols();
  while (depth > 0 && matrix.block<ROWS, 1>(first, depth - 1).isZero(0)) --depth;
  const Index width = batch.cols();
  const Index stride = matrix.outerStride();
  const double* factors = matrix.data() + first * stride;
  for (Index column = 0; column < width; column += 2 * LANES) {
    double* out = result.data() + first * width + column;
    const double* in = batch.data() + column;
    hn::Vec<Doubles> left[ROWS], right[ROWS];
    for (int i = 0; i < ROWS; ++i) {
      left[i] = adding ? hn::Load(d, out + i * width) : hn::Zero(d);
      right[i] = adding ? hn::Load(d, out + i * width + LANES) : hn::Zero(d);
    }
    for (Index k = 0; k < depth; ++k) {
      const auto in_left = hn::Load(d, in + k * width);
      const auto in_right = hn::Load(d, in + k * width + LANES);
      for (int i = 0; i < ROWS; ++i) {
        const auto factor = hn::Set(d, factors[i * stride + k]);
        left[i] = hn::MulAdd(factor, in_left, left[i]);
        right[i] = hn::MulAdd(factor, in_right, right[i]);
      }
    }
    for (int i = 0; i < ROWS; ++i) {
      hn::Store(left[i], d, out + i * width);
      hn::Store(right[i], d, out + i * width + LANES);
    }
  }
}

// Takes ROWS rows at a time, and then what is left in one smaller piece.
template <int ROWS>
void transform_from(const MatrixView& matrix, Index row, const Matrix& batch, bool adding,
                    Matrix& result) {
  // A pilot's batch of a thousand experiments takes seconds.
  const bool is_long = batch.size() > 1'000'000;
  for (; row + ROWS <= matrix.rows(); row += ROWS) {
    if (is_long) throw_if_stopped();
    transform_rows<ROWS>(matrix, row, batch, adding, result);
  }
  if constexpr (ROWS > 1) transform_from<ROWS - 1>(matrix, row, batch, adding, result);
}

void transform(const MatrixView& matrix, const Matrix& batch, bool adding, Matrix& result) {
  // AVX-512 has 32 vector registers, and the narrower x86 targets have 16.
  constexpr int ROWS = LANES >= 8 ? 8 : 6;
  transform_from<ROWS>(matrix, 0, batch, adding, result);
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

std::string name_of(std::int64_t target) {
  return target == HWY_AVX3 ? "AVX-512" : hwy::TargetName(target);
}

const std::vector<std::int64_t>& available_targets() {
  static const std::vector<std::int64_t> targets = hwy::SupportedAndGeneratedTargets();
  return targets;
}

}  // namespace

Matrix transform_batch(const MatrixView& matrix, const Matrix& batch) {
  Matrix result(matrix.rows(), batch.cols());
  HWY_DYNAMIC_DISPATCH(transform)(matrix, batch, false, result);
  return result;
}

void add_transformed_batch(const MatrixView& matrix, const Matrix& batch, Matrix& sum) {
  HWY_DYNAMIC_DISPATCH(transform)(matrix, batch, true, sum);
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
