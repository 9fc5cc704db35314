#include "covariance/dense_likelihood.h"

#include <limits>

#include "abic/core/linalg.h"
#include "abic/core/simd_targets.h"
#include "abic/covariance/rounding.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "covariance/dense_likelihood.cpp"
#include <hwy/foreach_target.h>

#include "covariance/lane_matrix-inl.h"

HWY_BEFORE_NAMESPACE();
namespace abic::covariance::HWY_NAMESPACE {

using namespace abic::HWY_NAMESPACE;

// The scores of one vector of samples.
class ScoreLanes {
 public:
  using State = LaneMatrix<double, 0>;
  using Lanes = State::Lanes;

  explicit ScoreLanes(const DenseLikelihood& likelihood)
      : likelihood_(likelihood),
        size_(static_cast<int>(likelihood.base.rows())),
        storage_(State::room(size_) + (likelihood.terms.size() + 1) * size_),
        v_(storage_.get(), size_),
        solved_(storage_.get() + State::room(size_)) {
    for (const Term& term : likelihood.terms) {
      std::vector<int>& rows = supports_.emplace_back();
      for (int i = 0; i < size_; ++i) {
        if (term.shape == Term::Shape::dense || term.values(0, i) != 0) rows.push_back(i);
      }
    }
  }

  void run(const Matrix& residuals, const Matrix& x, Index column, std::span<Score> scores) {
    assemble(residuals, x, column);
    scatter(v_.invert(), scores, [](Score& score) -> double& { return score.objective; });
    for (Index k = 0; k < x.rows(); ++k) {
      scatter(apply_term(k), scores, [k](Score& score) -> double& { return score.traces[k]; });
      scatter(dot_with_product(k, &v_.y(0)), scores,
              [k](Score& score) -> double& { return score.squares[k]; });
      solve_product(k);
      for (Index l = 0; l <= k; l += SUMS_AT_ONCE) inform(k, l, scores);
    }
    for (Score& score : scores) mirror_lower(score.information);
  }

 private:
  // Each step of a sum waits for the one before, so several sums go side by side.
  static constexpr Index SUMS_AT_ONCE = 4;

  // Sets the information of term k with the next terms from `first` on.
  void inform(Index k, Index first, std::span<Score> scores) const {
    const Index count = std::min(SUMS_AT_ONCE, k + 1 - first);
    const auto is_full = [&](const std::vector<int>& rows) { return std::ssize(rows) == size_; };
    Lanes sums[SUMS_AT_ONCE];
    if (count == SUMS_AT_ONCE &&
        std::all_of(&supports_[first], &supports_[first] + count, is_full)) {
      std::fill_n(sums, SUMS_AT_ONCE, hn::Zero(d_));
      for (int i = 0; i < size_; ++i) {
        for (Index l = 0; l < SUMS_AT_ONCE; ++l) {
          sums[l] = hn::MulAdd(product(first + l)[i], solved_[i], sums[l]);
        }
      }
    } else {
      for (Index l = 0; l < count; ++l) sums[l] = dot_with_product(first + l, solved_);
    }
    for (Index l = first; l < first + count; ++l) {
      scatter(sums[l - first], scores,
              [k, l](Score& score) -> double& { return score.information(k, l); });
    }
  }

  template <class Place>
  void scatter(Lanes values, std::span<Score> scores, Place place) const {
    HWY_ALIGN double lanes[hn::MaxLanes(d_)];
    hn::Store(values, d_, lanes);
    for (std::size_t lane = 0; lane < scores.size(); ++lane) place(scores[lane]) = lanes[lane];
  }

  void assemble(const Matrix& residuals, const Matrix& x, Index column) {
    for (int i = 0; i < size_; ++i) {
      Lanes* const row = &v_(i, 0);
      for (int j = 0; j <= i; ++j) row[j] = hn::Set(d_, likelihood_.base(i, j));
      v_.y(i) = hn::Load(d_, &residuals(i, column));
    }
    for (Index k = 0; k < x.rows(); ++k) {
      const Lanes size = hn::Load(d_, &x(k, column));
      for_each_entry(k, [&](int i, int j, Lanes b) { v_(i, j) = hn::MulAdd(size, b, v_(i, j)); });
    }
  }

  // Visits each entry (i, j, value) in the lower triangle of B_k that can be other than zero.
  template <class Visit>
  void for_each_entry(Index k, Visit visit) const {
    const Term& term = likelihood_.terms[k];
    const bool is_dense = term.shape == Term::Shape::dense;
    for (const int i : supports_[k]) {
      const double* row = &term.values(is_dense ? i : 0, 0);
      for (int j = is_dense ? 0 : i; j <= i; ++j) visit(i, j, hn::Set(d_, row[j]));
    }
  }

  // Sets B_k z, and returns tr(V⁻¹B_k).
  Lanes apply_term(Index k) {
    Lanes* const out = product(k);
    Lanes trace = hn::Zero(d_);
    for (const int i : supports_[k]) out[i] = hn::Zero(d_);
    for_each_entry(k, [&](int i, int j, Lanes b) {
      out[j] = hn::MulAdd(b, v_.y(i), out[j]);
      if (i != j) out[i] = hn::MulAdd(b, v_.y(j), out[i]);
      trace = hn::MulAdd(i != j ? b + b : b, v_(i, j), trace);
    });
    return trace;
  }

  // Sets V⁻¹B_k z.
  void solve_product(Index k) {
    std::fill(solved_, solved_ + size_, hn::Zero(d_));
    for (const int j : supports_[k]) {
      const Lanes entry = product(k)[j];
      for (int i = 0; i < size_; ++i) solved_[i] = hn::MulAdd(v_(i, j), entry, solved_[i]);
    }
  }

  Lanes dot_with_product(Index k, const Lanes* vector) const {
    Lanes sum = hn::Zero(d_);
    for (const int i : supports_[k]) sum = hn::MulAdd(product(k)[i], vector[i], sum);
    return sum;
  }

  Lanes* product(Index k) const { return solved_ + (k + 1) * size_; }

  static constexpr State::Tag d_ = {};
  const DenseLikelihood& likelihood_;
  int size_;
  LaneStorage<double> storage_;
  State v_;
  Lanes* solved_;
  // For each term, the rows that are not zero.
  std::vector<std::vector<int>> supports_;
};

void score_in_lanes(const DenseLikelihood& likelihood, const Matrix& residuals, const Matrix& x,
                    std::span<Score> scores) {
  ScoreLanes lanes(likelihood);
  for (std::size_t first = 0; first < scores.size(); first += LANES) {
    lanes.run(residuals, x, static_cast<Index>(first),
              scores.subspan(first, std::min<std::size_t>(LANES, scores.size() - first)));
  }
}

}  // namespace abic::covariance::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace abic::covariance {

HWY_EXPORT(score_in_lanes);

Matrix DenseLikelihood::total(const Vector& x) const {
  Matrix sum = base;
  for (Index k = 0; k < x.size(); ++k) terms[k].add_to(sum, x[k]);
  return sum;
}

void DenseLikelihood::score(const Vector& residual, const Vector& x, bool with_information,
                            Score& score) const {
  score.rounding = 0;
  score.traces.setZero(x.size());
  score.squares.setZero(x.size());
  if (with_information) score.information.setZero(x.size(), x.size());
  score.objective = std::numeric_limits<double>::infinity();
  const std::optional<Cholesky> factor = Cholesky::of(total(x));
  if (!factor) return;
  const Matrix inverse = factor->inverse();
  const Vector z = inverse * residual;
  score.objective = factor->log_determinant() + factor->whiten(residual).squaredNorm();
  Matrix products(x.size(), z.size());
  for (Index k = 0; k < x.size(); ++k) {
    products.row(k) = terms[k].times(z);
    score.traces[k] = terms[k].trace_with(inverse);
  }
  score.squares = products * z;
  if (with_information) score.information = Matrix(products * inverse) * products.transpose();
}

void DenseLikelihood::score_batch(const Matrix& residuals, const Matrix& x,
                                  std::span<Score> scores) const {
  for (Score& score : scores) {
    score.rounding = 0;
    score.traces.resize(x.rows());
    score.squares.resize(x.rows());
    score.information.resize(x.rows(), x.rows());
  }
  HWY_DYNAMIC_DISPATCH(score_in_lanes)(*this, residuals, x, scores);
}

// With V = L L', B_k = R_k R_k', Y_k = L⁻¹R_k and y = L⁻¹d, all is a sum of squares or of products:
// tr(V⁻¹B_k) = |Y_k|², z'B_k z = |Y_k'y|², and L⁻¹B_k z = Y_k Y_k'y.
Score square_root_score(const TotalCovariance& total, const Vector& units, const Vector& residual,
                        const Vector& x) {
  Score score{
      std::numeric_limits<double>::infinity(), Vector::Zero(x.size()), Vector::Zero(x.size()), {}};
  const Vector theta = units.cwiseProduct(x);
  if (!theta.allFinite()) return score;
  const Cholesky factor = total.square_root(theta).triangle();
  const Vector whitened = factor.whiten(residual);
  Matrix products(x.size(), residual.size());
  for (Index k = 0; k < x.size(); ++k) {
    const Matrix square_root = std::sqrt(units[k]) * factor.whiten(total.term_square_root(k));
    const Vector along = square_root.transpose() * whitened;
    score.traces[k] = square_root.squaredNorm();
    score.squares[k] = along.squaredNorm();
    products.row(k) = square_root * along;
  }
  score.objective = factor.log_determinant() + whitened.squaredNorm();
  score.information = products * products.transpose();
  // Each pivot of L is known to EPSILON times the length of its row.
  const Vector lengths = factor.lower().rowwise().norm();
  const double magnification = lengths.cwiseQuotient(factor.lower().diagonal()).maxCoeff();
  score.rounding = 4 * EPSILON * magnification * (1 + whitened.squaredNorm());
  return score;
}

}  // namespace abic::covariance
#endif
