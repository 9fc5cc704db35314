// With S = (H + X)⁻¹ and y = S w, a step δ in x_k is a change of rank one. By the matrix
// determinant lemma and Sherman and Morrison's formula, with s = S_kk and f = 1 + δ s,
//   the objective changes by  ln f − δ y_k² / f,
//   S by  −(δ / f) S_k S_k',  and y by  −(δ / f) y_k S_k,  where S_k is column k of S.
// The change is least at f = y_k² / s, and the bound x_k + δ ≥ 0 is f ≥ 1 − x_k s. So the best
// step has f s = max(y_k², s − x_k s²), and needs no search. Since 1 / s is the variance of w_k
// given the other w, f is the factor by which the step multiplies that variance.
#include "covariance/rank_one_kernel.h"

#include "abic/core/simd_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "covariance/rank_one_kernel.cpp"
#include <hwy/foreach_target.h>

#include "covariance/lane_matrix-inl.h"

HWY_BEFORE_NAMESPACE();
namespace abic::covariance::HWY_NAMESPACE {

using namespace abic::HWY_NAMESPACE;

// Ranks up to this get code of their own, on the CPUs where speed counts.
constexpr int UNROLLED_RANKS = HWY_TARGET == HWY_SSE4 || HWY_TARGET >= HWY_EMU128 ? 0 : 8;

// A point is near a minimum if no variance 1 / S_kk differs by more than this share.
constexpr float NEAR = 0.125;

// One vector of samples, with S = (H + X)⁻¹ and y = S w.
template <class Real, int RANK>
class CoordinateLanes {
 public:
  using State = LaneMatrix<Real, RANK>;
  using Lanes = typename State::Lanes;
  using Mask = hn::Mask<typename State::Tag>;

  static constexpr int room(int rank) { return State::room(rank) + rank; }

  CoordinateLanes(CoordinateRound<Real>& round, const Real* h, Lanes* storage, int rank)
      : round_(round), h_(h), x_(storage), s_(storage + rank, rank) {}

  void run(Index column) {
    const Lanes tolerance = hn::Set(d_, round_.tolerance);
    s_.for_each_index([&](int k) { x_[k] = hn::Load(d_, &round_.x(k, column)); });
    // The updates of a sweep gather rounding, so the verdict comes from a fresh inverse.
    for (int sweeps = round_.sweeps;; sweeps = 0) {
      hn::Store(restart(column), d_, &round_.objective(0, column));
      const Lanes change = hn::IfThenZeroElse(is_near_known(column), largest_change());
      hn::Store(change, d_, &round_.change(0, column));
      Mask live = change > tolerance;
      if (sweeps == 0 || hn::AllFalse(d_, live)) break;
      do {
        live = sweep(live) > tolerance;
        live = hn::AndNot(is_near_known(column), live);
      } while (--sweeps > 0 && !hn::AllFalse(d_, live));
      if (round_.holds_zeros) break;
      if (round_.known == nullptr) continue;
      // Nearly all samples reach the known minimum, so the verdict on the rest can wait a round.
      hn::Store(hn::IfThenZeroElse(is_near_known(column), change), d_, &round_.change(0, column));
      break;
    }
    s_.for_each_index([&](int k) { hn::Store(x_[k], d_, &round_.x(k, column)); });
    if constexpr (std::is_same_v<Real, double>) {
      if (round_.directions != nullptr) apply_to_directions(column);
    }
  }

 private:
  // Computes S and y afresh, and returns the objective.
  Lanes restart(Index column) {
    s_.for_each_index([&](int i) {
      for (int j = 0; j <= i; ++j) s_(i, j) = hn::Set(d_, h_[i * s_.size() + j]);
      s_(i, i) += x_[i];
      s_.y(i) = hn::Load(d_, &round_.w(i, column));
    });
    return s_.invert();
  }

  // f s, for the best step in x_k.
  Lanes stretched(int k) {
    const Lanes s = s_(k, k);
    return hn::Max(s_.y(k) * s_.y(k), hn::NegMulAdd(x_[k] * s, s, s));
  }

  // The largest |f − 1| of the best steps.
  Lanes largest_change() {
    Lanes largest = hn::Zero(d_);
    s_.for_each_index(
        [&](int k) { largest = hn::Max(largest, hn::Abs((stretched(k) - s_(k, k)) / s_(k, k))); });
    return largest;
  }

  Mask is_near_known(Index column) {
    if (round_.known == nullptr) return hn::FirstN(d_, 0);
    Lanes farthest = hn::Zero(d_);
    s_.for_each_index([&](int k) {
      const Lanes gap = x_[k] - hn::Load(d_, &(*round_.known)(k, column));
      farthest = hn::Max(farthest, hn::Abs(gap) * s_(k, k));
    });
    return farthest < hn::Set(d_, NEAR);
  }

  // Takes the best step in each x_k, and returns the largest |f − 1|. It goes backwards, since the
  // last term is the new one when the start is the fit of a smaller model.
  Lanes sweep(Mask live) {
    const Lanes least_moved = hn::Set(d_, round_.holds_zeros ? 0 : -1);
    Lanes largest = hn::Zero(d_);
    s_.for_each_index([&](int step) {
      const int k = s_.size() - 1 - step;
      s_.settle(k);
      const Lanes s = s_(k, k), square = s_.y(k) * s_.y(k);
      const Mask moves = hn::And(live, x_[k] > least_moved);
      const Lanes target = hn::IfThenElse(moves, stretched(k), s);
      // Most terms of a large model stay at zero.
      if (RANK == 0 && hn::AllTrue(d_, target == s)) return;
      // One division gives 1 / s, δ / f = (f s − s) / (f s²), and 1 / f.
      const Lanes both = hn::Set(d_, 1) / (s * target);
      const Lanes reciprocal = both * target;
      const Lanes moved = hn::MulAdd((square - s) * reciprocal, reciprocal, x_[k]);
      x_[k] = hn::IfThenElse(hn::And(moves, target != s), hn::Max(moved, hn::Zero(d_)), x_[k]);
      largest = hn::Max(largest, hn::Abs((target - s) * reciprocal));
      const Lanes scale = hn::IfThenElse(target == s, hn::Set(d_, 1), both * s * s);
      s_.eliminate(k, (target - s) * both, scale);
    });
    s_.settle();
    return largest;
  }

  // Adds e'S w to `linear` and takes e'S e from `quadratic`, for each direction e.
  void apply_to_directions(Index column) {
    for (Index row = 0; row < round_.directions->rows(); ++row) {
      const double* direction = &(*round_.directions)(row, 0);
      const auto entry = [&](int k) { return hn::Set(d_, direction[k]); };
      double* linear = &(*round_.linear)(row, column);
      double* quadratic = &(*round_.quadratic)(row, column);
      Lanes sum = hn::Load(d_, linear);
      s_.for_each_index([&](int k) { sum = hn::MulAdd(entry(k), s_.y(k), sum); });
      hn::Store(sum, d_, linear);
      hn::Store(hn::Load(d_, quadratic) - s_.quadratic_form(entry), d_, quadratic);
    }
  }

  static constexpr typename State::Tag d_ = {};
  CoordinateRound<Real>& round_;
  const Real* h_;
  Lanes* x_;
  State s_;
};

// Only with everything inlined do the entries stay in registers. With a sanitizer's checks in it,
// such a function would take ten minutes to compile.
#if HWY_IS_ASAN
#define ABIC_ALL_INLINED
#else
#define ABIC_ALL_INLINED HWY_NOINLINE HWY_FLATTEN
#endif

template <class Real, int RANK>
ABIC_ALL_INLINED void run_lanes(CoordinateRound<Real>& round, const Real* h,
                                typename LaneStorage<Real>::Lanes* heap) {
  using Descent = CoordinateLanes<Real, RANK>;
  const int rank = RANK > 0 ? RANK : static_cast<int>(round.x.rows());
  for (Index column = 0; column < round.x.cols(); column += hn::Lanes(hn::ScalableTag<Real>())) {
    typename Descent::Lanes registers[Descent::room(RANK > 0 ? RANK : 1)];
    Descent(round, h, RANK > 0 ? registers : heap, rank).run(column);
  }
}

// Counts down to the unrolled code for the round's rank, or to rank 0, which serves any.
template <class Real, int RANK = UNROLLED_RANKS>
void run_at_rank(CoordinateRound<Real>& round) {
  const int rank = static_cast<int>(round.x.rows());
  if constexpr (RANK > 0) {
    if (rank != RANK) return run_at_rank<Real, RANK - 1>(round);
  }
  const BatchOf<Real> h = round.h.template cast<Real>();
  const LaneStorage<Real> heap(CoordinateLanes<Real, 0>::room(rank));
  round.objective.resize(1, round.x.cols());
  round.change.resize(1, round.x.cols());
  run_lanes<Real, RANK>(round, h.data(), heap.get());
}

void run_single(CoordinateRound<float>& round) {
  run_at_rank(round);
}

void run_double(CoordinateRound<double>& round) {
  run_at_rank(round);
}

}  // namespace abic::covariance::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace abic::covariance {

HWY_EXPORT(run_single);
HWY_EXPORT(run_double);

void run_round(CoordinateRound<float>& round) {
  HWY_DYNAMIC_DISPATCH(run_single)(round);
}

void run_round(CoordinateRound<double>& round) {
  HWY_DYNAMIC_DISPATCH(run_double)(round);
}

}  // namespace abic::covariance
#endif
