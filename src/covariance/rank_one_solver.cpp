// Vm = U Θ U'. Let H = (U'A⁻¹U)⁻¹ and w = H U'A⁻¹d: the least-squares estimate of the method error
// along U, and its covariance. Then, with S = (H + Θ)⁻¹ and e = H U'A⁻¹c,
//   L(θ)        = L(0)        + [ln|H + Θ| + w'S w]
//   shift(θ)    = shift(0)    + [e'S w]
//   variance(θ) = variance(0) − [e'S e]
// where each bracket is taken less its value at θ = 0. Nothing here depends on r any more. The
// reason is that d splits into w, with the covariance H + Θ, and an independent rest that Θ does
// not touch. The descent needs only the first bracket, which does not cancel. The other differences
// do under a wide prior or a huge residual, and the fitter then replaces them.
#include <limits>

#include "abic/core/batch.h"
#include "abic/core/interruption.h"
#include "abic/covariance/rounding.h"
#include "covariance/rank_one_kernel.h"
#include "covariance/solvers.h"

namespace abic::covariance {
namespace {

// Single precision has twice the lanes. It finds the point, and double precision evaluates it.
constexpr double SINGLE_PRECISION_CONDITION = 2e3;
// Past this condition number of H even double precision cannot tell minima apart to 1e-6.
constexpr double DOUBLE_PRECISION_CONDITION = 1e10;
constexpr int SINGLE_ROUNDS = 6;
constexpr int DOUBLE_ROUNDS = 40;
// After a round the unfinished samples are packed together, which keeps the lanes full.
constexpr int FIRST_SWEEPS = 4;
constexpr int MOST_SWEEPS = 30;

// These columns, and then copies of the last up to a batch's width.
template <class Real>
BatchOf<Real> packed(const Matrix& batch, const std::vector<Index>& columns) {
  if (std::ssize(columns) == batch.cols()) return batch.cast<Real>();
  BatchOf<Real> result(batch.rows(), batch_width(std::ssize(columns)));
  for (Index row = 0; row < batch.rows(); ++row) {
    Real* out = &result(row, 0);
    for (const Index column : columns) *out++ = static_cast<Real>(batch(row, column));
    std::fill(out, result.data() + (row + 1) * result.cols(), out[-1]);
  }
  return result;
}

template <class Real>
void unpack(const BatchOf<Real>& values, const std::vector<Index>& columns, Matrix& batch) {
  if (std::ssize(columns) == batch.cols()) {
    batch = values.template cast<double>();
    return;
  }
  for (Index row = 0; row < batch.rows(); ++row) {
    const Real* in = &values(row, 0);
    for (const Index column : columns) batch(row, column) = *in++;
  }
}

class RankOneSolver : public Solver {
 public:
  // `whitened` is U'L⁻ᵀ for the scaled U, and `precision` is the factor of U'A⁻¹U.
  RankOneSolver(const FixedAdjustment& base, Vector units, const Matrix& whitened,
                const Cholesky& precision)
      : h_(precision.inverse()),
        log_determinant_(-precision.log_determinant()),
        estimator_(precision.solve(base.factor().unwhitened_rows(whitened))),
        precision_square_root_(precision.lower().transpose()) {
    units_ = std::move(units);
    const Matrix target_gain = base.loadings() * whitened.transpose();
    target_directions_ = target_gain * h_;
    target_loss_ = -target_gain;
    target_variance_ = target_gain.cwiseProduct(target_directions_).rowwise().sum();
    const Vector eigenvalues = eigenvalues_of(correlation_of(h_));
    condition_ = eigenvalues[0] / std::abs(eigenvalues.minCoeff());
    single_suffices_ = condition_ < SINGLE_PRECISION_CONDITION;
  }

  // A few sweeps of rank³ / 2 operations, in registers up to rank 8 and in memory beyond it.
  double cost() const override {
    const auto rank = static_cast<double>(h_.rows());
    return 20 * rank + (rank > 8 ? 3 : 0.3) * rank * rank * rank;
  }

  Matrix reduce(const Matrix& residuals) const override {
    return transform_batch(estimator_, residuals);
  }

  // With one term the first step is exact.
  Index pool_size() const override { return h_.rows() == 1 ? 1 : switched_pool_size(h_.rows()); }

  std::vector<Matrix> starts(const Matrix& w, std::span<const Index> numbers) const override {
    std::vector<Matrix> points = switched_starts(w.cwiseAbs2(), numbers);
    // The terms that are on settle first. Otherwise those that come early in a sweep would always
    // get the first chance at the residual, and some minima could not be reached at all.
    for (std::size_t i = 0; i < points.size(); ++i) {
      if (numbers[i] < 2) continue;
      points[i] = single_suffices_ ? settled<float>(w, points[i]) : settled<double>(w, points[i]);
    }
    return points;
  }

  void descend(const Matrix& w, Accuracy accuracy, Descent& descent) const override {
    const double tolerance =
        accuracy == Accuracy::statistics ? 2e-4 : std::max(1e-9, 16 * EPSILON * condition_);
    if (accuracy == Accuracy::statistics && single_suffices_) {
      run_rounds<float>(w, SINGLE_ROUNDS, tolerance, descent);
    }
    run_rounds<double>(w, DOUBLE_ROUNDS, tolerance, descent);
  }

  double objective(const Vector& w, const Vector& x, Vector& gradient) const override {
    Matrix total = h_;
    total.diagonal() += x;
    const std::optional<Cholesky> factor = Cholesky::of(std::move(total));
    gradient.setZero(x.size());
    if (!factor) return std::numeric_limits<double>::infinity();
    const Matrix whitener = factor->whitener();
    const Vector whitened = whitener.lazyProduct(w);
    gradient = whitener.colwise().squaredNorm().transpose() -
               whitener.transpose().lazyProduct(whitened).cwiseAbs2();
    return factor->log_determinant() + whitened.squaredNorm();
  }

  void move_to(const Matrix& w, const Matrix& x, Fits& fits) const override {
    add_transformed_batch(target_loss_, w, fits.shift);
    fits.variance += constant_batch(target_variance_, w.cols());
    Matrix point = x;
    CoordinateRound<double> round{h_, w, point, 0, 0};
    round.directions = &target_directions_;
    round.linear = &fits.shift;
    round.quadratic = &fits.variance;
    run_round(round);
    fits.abic.array() += round.objective.array() - log_determinant_ -
                         squared_norms(transform_batch(precision_square_root_, w)).array();
  }

  double shortcut_condition() const override { return condition_; }

 private:
  // The start after one sweep over only the terms that are on.
  template <class Real>
  Matrix settled(const Matrix& w, const Matrix& start) const {
    const BatchOf<Real>& rounded_w = w.cast<Real>();
    BatchOf<Real> x = start.cast<Real>();
    CoordinateRound<Real> round{h_, rounded_w, x, 1, 0, true};
    run_round(round);
    return x.template cast<double>();
  }

  template <class Real>
  void run_rounds(const Matrix& w, int rounds, double tolerance, Descent& descent) const {
    std::vector<Index>& samples = descent.unconverged;
    for (int number = 1; number <= rounds && !samples.empty(); ++number) {
      throw_if_stopped();
      const BatchOf<Real> packed_w = packed<Real>(w, samples);
      BatchOf<Real> x = packed<Real>(descent.x, samples);
      CoordinateRound<Real> round{h_, packed_w, x, std::min(MOST_SWEEPS, FIRST_SWEEPS * number),
                                  static_cast<Real>(tolerance)};
      BatchOf<Real> known;
      if (descent.known != nullptr) {
        known = packed<Real>(*descent.known, samples);
        round.known = &known;
      }
      run_round(round);
      unpack(x, samples, descent.x);
      unpack(round.objective, samples, descent.objective);
      std::size_t left = 0;
      for (std::size_t i = 0; i < samples.size(); ++i) {
        // A sample that has overflowed starts again.
        const bool is_lost = !std::isfinite(round.objective(0, i));
        if (is_lost) descent.x.col(samples[i]).setZero();
        const bool has_settled = round.change(0, i) <= round.tolerance;
        // The unfinished samples move to the front. A branch here would often be mispredicted.
        samples[left] = samples[i];
        left += static_cast<std::size_t>(is_lost) | static_cast<std::size_t>(!has_settled);
      }
      samples.resize(left);
    }
  }

  // U is scaled so that U'A⁻¹U has a unit diagonal, which makes x the diagonal of Θ.
  Matrix h_;
  double log_determinant_ = 0;
  // w = estimator d, and w'H⁻¹w = |precision_root w|².
  Matrix estimator_, precision_square_root_;
  // The rows e', the rows -e'H⁻¹, and each e'H⁻¹e.
  Matrix target_directions_, target_loss_;
  Vector target_variance_;
  // The condition number of H, scaled to a unit diagonal.
  double condition_ = 1;
  bool single_suffices_ = false;
};

}  // namespace

std::unique_ptr<Solver> make_rank_one_solver(const FixedAdjustment& base, const Model& model) {
  Matrix directions(base.experiments(), model.q());
  for (Index k = 0; k < model.q(); ++k) directions.col(k) = model.terms[k].values.transpose();
  Matrix whitened = base.factor().whiten(directions).transpose();
  Vector units = whitened.rowwise().squaredNorm().cwiseInverse();
  whitened = units.cwiseSqrt().asDiagonal() * whitened;
  const std::optional<Cholesky> precision = Cholesky::of(whitened * whitened.transpose());
  if (!precision) return nullptr;
  auto solver = std::make_unique<RankOneSolver>(base, std::move(units), whitened, *precision);
  if (solver->shortcut_condition() > DOUBLE_PRECISION_CONDITION) return nullptr;
  return solver;
}

}  // namespace abic::covariance
