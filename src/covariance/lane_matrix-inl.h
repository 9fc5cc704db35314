// A symmetric matrix S and a vector y for each SIMD lane, with one operation: S -= factor s s',
// where s is S's own column k, and y likewise. A step of coordinate descent is such an update. So
// is a step of Gauss-Jordan elimination, in the form of the sweep operator: with the pivot p =
// S_kk,
//   S_ij -= S_ik S_kj / p,   S_ik /= p,   S_kk = −1 / p,   y_i -= S_ik y_k / p,   y_k /= p.
// Sweeping every k keeps S symmetric and leaves −S⁻¹ and S⁻¹y. The pivots are those of L D L', so
// ln|S| = Σ ln p and y'S⁻¹y = Σ y_k² / p come on the way. A definite S needs no pivoting, so all
// lanes take the same steps.
//
// Highway includes this once for each vector width, hence the unusual guard.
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
namespace abic::covariance::HWY_NAMESPACE {

using namespace abic::HWY_NAMESPACE;

// A SIZE of zero means that the size is known only at run time. Otherwise the loops unroll and the
// entries stay in registers.
template <class Real, int SIZE>
class LaneMatrix {
 public:
  using Tag = hn::ScalableTag<Real>;
  using Lanes = hn::Vec<Tag>;

  // The vectors of storage for a size: the lower triangle, y, and the updates that wait.
  static constexpr int room(int size) { return start(size) + size + WAITING * (size + 1); }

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

  // Updates of S wait until there are several, since a pass over a large S costs the same for one
  // as for all. Before S is read, one of these brings the column k, or all of it, up to date.
  void settle(int k) {
    for (int update = 0; update < waiting(); ++update) {
      Lanes* const s = column(update);
      const Lanes factor = s[size()], s_k = s[k];
      for (int j = 0; j < k; ++j) (*this)(k, j) = hn::NegMulAdd(factor * s_k, s[j], (*this)(k, j));
      for (int i = k; i < size(); ++i) {
        (*this)(i, k) = hn::NegMulAdd(factor * s[i], s_k, (*this)(i, k));
      }
      s[k] = hn::Zero(Tag());
    }
  }

  void settle() {
    if (waiting() == 0) return;
    std::fill(column(waiting_), column(WAITING), hn::Zero(Tag()));
    // The rows of a band share the loads of the updates, as far as its first row reaches.
    constexpr int BAND = LANES >= 8 ? 4 : 2;
    for (int i = 0; i < size_; ++i) {
      const int top = i / BAND * BAND, shared = top + BAND <= size_ ? top + 1 : 0;
      if (i == top && shared > 0) update_rows<BAND>(top, 0, shared);
      update_rows<1>(i, shared, i + 1);
    }
    waiting_ = 0;
  }

  // With s the column k, which is settled: S -= factor s s' and y -= factor y_k s. Row k would lose
  // its digits that way, so it is multiplied by `scale` instead.
  void eliminate(int k, Lanes factor, Lanes scale) {
    Lanes* const s = column(waiting());
    const Lanes y_k = y(k);
    for_each_index([&](int i) {
      s[i] = (*this)(i, k);
      y(i) = hn::NegMulAdd(factor * s[i], y_k, y(i));
    });
    s[size()] = factor;
    y(k) = scale * y_k;
    // A small S is updated at once, and its row k is then written over.
    if constexpr (SIZE > 0) for_each_index([&](int i) { update_rows<1>(i, 0, i + 1); });
    for_each_index([&](int i) { (*this)(i, k) = scale * s[i]; });
    s[k] = hn::Zero(Tag());
    if (SIZE == 0 && ++waiting_ == WAITING) settle();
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
      settle(k);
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
    settle();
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
  static constexpr int WAITING = SIZE > 0 ? 1 : 6;

  // Where a row of the packed lower triangle starts.
  static constexpr int start(int row) { return row * (row + 1) / 2; }
  int waiting() const { return SIZE > 0 ? 0 : waiting_; }
  // An update's s, and then its factor.
  Lanes* column(int update) { return storage_ + start(size()) + size() + update * (size() + 1); }

  // Applies all waiting updates to the columns [from, to) of ROWS rows.
  template <int ROWS>
  void update_rows(int top, int from, int to) {
    Lanes weights[ROWS][WAITING];
    for (int i = 0; i < ROWS; ++i) {
      for (int u = 0; u < WAITING; ++u) weights[i][u] = column(u)[size()] * column(u)[top + i];
    }
    for (int j = from; j < to; ++j) {
      Lanes entries[ROWS];
      for (int i = 0; i < ROWS; ++i) entries[i] = storage_[start(top + i) + j];
      for (int u = 0; u < WAITING; ++u) {
        for (int i = 0; i < ROWS; ++i) {
          entries[i] = hn::NegMulAdd(weights[i][u], column(u)[j], entries[i]);
        }
      }
      for (int i = 0; i < ROWS; ++i) storage_[start(top + i) + j] = entries[i];
    }
  }

  template <class Visit, int... INDICES>
  static void unroll(Visit& visit, std::integer_sequence<int, INDICES...> /*indices*/) {
    (visit(INDICES), ...);
  }

  Lanes* storage_;
  int size_;
  int waiting_ = 0;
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

}  // namespace abic::covariance::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
