// A symmetric matrix S and a vector y for each SIMD lane. Highway includes this once for each
// vector width, hence the unusual guard.
#if defined(ABIC_LANE_MATRIX_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ABIC_LANE_MATRIX_INL_H
#undef ABIC_LANE_MATRIX_INL_H
#else
#define ABIC_LANE_MATRIX_INL_H
#endif

#include <hwy/aligned_allocator.h>

#include <utility>

#include "abic/core/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace abic::HWY_NAMESPACE {

// A SIZE of zero means that the size is known only at run time. Otherwise the loops unroll and the
// entries stay in registers.
template <class Real, int SIZE>
class LaneMatrix {
 public:
  using Tag = hn::ScalableTag<Real>;
  using Lanes = hn::Vec<Tag>;

  // The vectors of storage for a size: the lower triangle, y, and a copy of one column.
  static constexpr int room(int size) { return size * (size + 1) / 2 + 2 * size; }

  LaneMatrix(Lanes* storage, int size) : storage_(storage), size_(size) {}

  int size() const { return SIZE > 0 ? SIZE : size_; }
  Lanes& operator()(int i, int j) { return storage_[i >= j ? start(i) + j : start(j) + i]; }
  Lanes& y(int i) { return storage_[start(size()) + i]; }

  template <class Visit>
  void for_each_index(Visit visit) const {
    if constexpr (SIZE > 0) {
      unroll(visit, std::make_integer_sequence<int, SIZE>());
    } else {
      for (int i = 0; i < size_; ++i) visit(i);
    }
  }

  // With s the column k: S -= factor s s' and y -= factor y_k s. Row k would lose its digits that
  // way, so it is multiplied by `scale` instead.
  void eliminate(int k, Lanes factor, Lanes scale) {
    Lanes* const s = storage_ + start(size()) + size();
    const Lanes y_k = y(k);
    for_each_index([&](int i) { s[i] = (*this)(i, k); });
    for_each_index([&](int i) {
      const Lanes weight = factor * s[i];
      Lanes* HWY_RESTRICT const row = storage_ + start(i);
#pragma GCC unroll 8
      for (int j = 0; j <= i; ++j) row[j] = hn::NegMulAdd(weight, s[j], row[j]);
      y(i) = hn::NegMulAdd(weight, y_k, y(i));
    });
    for_each_index([&](int i) { (*this)(i, k) = scale * s[i]; });
    y(k) = scale * y_k;
  }

  // Replaces S by its inverse and y by S⁻¹y, by Gauss-Jordan elimination. Returns ln|S| + y'S⁻¹y.
  // The pivots must be at least about one.
  Lanes invert() {
    // As many pivots as can be multiplied without overflow, at up to 1e9 or 1e30 each.
    constexpr int PIVOTS = sizeof(Real) == sizeof(float) ? 4 : 10;
    const Tag d;
    const Lanes one = hn::Set(d, 1);
    Lanes sum = hn::Zero(d), product = one;
    for_each_index([&](int k) {
      const Lanes pivot = (*this)(k, k), reciprocal = one / pivot;
      sum = hn::MulAdd(y(k) * reciprocal, y(k), sum);
      product *= hn::Max(pivot, hn::Zero(d));
      if (k % PIVOTS == PIVOTS - 1 || k + 1 == size()) {
        // Highway's logarithm hides zero, infinity and NaN; the quotient lets them through.
        sum = hn::MulAdd(hn::Log(d, product), product / product, sum);
        product = one;
      }
      eliminate(k, reciprocal, reciprocal);
      (*this)(k, k) = hn::Neg(reciprocal);
    });
    for_each_index([&](int i) {
      for (int j = 0; j <= i; ++j) (*this)(i, j) = hn::Neg((*this)(i, j));
    });
    return sum;
  }

  // v'S v, where `entry(i)` gives v_i.
  template <class Entry>
  Lanes quadratic_form(Entry entry) {
    Lanes sum = hn::Zero(Tag());
    for_each_index([&](int i) {
      Lanes row = (*this)(i, i) * entry(i) * hn::Set(Tag(), 0.5);
      for (int j = 0; j < i; ++j) row = hn::MulAdd((*this)(i, j), entry(j), row);
      sum = hn::MulAdd(row, entry(i), sum);
    });
    return sum + sum;
  }

 private:
  static constexpr int start(int row) {
    return row * (row + 1) / 2;
  }

  template <class Visit, int... INDICES>
  static void unroll(Visit& visit, std::integer_sequence<int, INDICES...> /*indices*/) {
    (visit(INDICES), ...);
  }

  Lanes* storage_;
  int size_;
};

// Vectors on the heap.
template <class Real>
class LaneStorage {
 public:
  using Lanes = hn::Vec<hn::ScalableTag<Real>>;

  explicit LaneStorage(std::size_t vectors)
      : numbers_(hwy::AllocateAligned<Real>(vectors * sizeof(Lanes) / sizeof(Real))) {
    if (!numbers_) throw std::bad_alloc();
  }

  Lanes* get() const { return reinterpret_cast<Lanes*>(numbers_.get()); }

 private:
  hwy::AlignedFreeUniquePtr<Real[]> numbers_;
};

}  // namespace abic::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
