// Any terms. Each sample takes Fisher-scoring steps of its own, and the samples that need the
// likelihood at a new point get it together.
#include "abic/core/batch.h"
#include "abic/core/error.h"
#include "abic/core/random.h"
#include "covariance/dense_likelihood.h"
#include "covariance/solvers.h"

namespace abic::covariance {
namespace {

constexpr int EVALUATIONS = 100;
// Beyond this a matrix in each lane no longer fits the cache, and LAPACK is faster.
constexpr Index LARGEST_IN_LANES = 160;

// The p ≥ -x that minimises g'p + p'F p / 2, by coordinate descent, which a singular F cannot hurt.
Vector bounded_step(const Matrix& curvature, Vector slope, const Vector& x) {
  Vector step = Vector::Zero(x.size());
  double gain = 0;
  for (int sweep = 0; sweep < 500; ++sweep) {
    double sweep_gain = 0;
    for (Index k = 0; k < x.size(); ++k) {
      const double moved = std::max(-x[k], step[k] - slope[k] / curvature(k, k));
      const double change = moved - step[k];
      if (change == 0) continue;
      step[k] = moved;
      slope += change * curvature.row(k).transpose();
      sweep_gain += change * change * curvature(k, k);
    }
    gain += sweep_gain;
    if (sweep_gain <= 1e-6 * gain) break;
  }
  return step;
}

// One sample's way down.
class Search {
 public:
  Search(Index number, Vector start) : sample(number), x(std::move(start)), trial(x) {}

  // Takes the score at `trial`, and sets the next trial. Returns whether it has converged.
  bool advance(const Score& score, double tolerance) {
    // Near the minimum the objective's rounding is larger than its changes.
    if (!(score.objective <= objective + 1e-11 * (1 + std::abs(score.objective)))) {
      trial = x + 0.3 * (trial - x);
      return false;
    }
    const Vector slope = score.traces - score.squares;
    // The information is right at a minimum. Scaled like this, it also makes the step exact for a
    // single rank-one term at any distance.
    const Vector scale = (score.traces.array() / score.squares.array().max(1e-300)).sqrt();
    Matrix curvature = scale.asDiagonal() * score.information * scale.asDiagonal();
    curvature.diagonal() =
        curvature.diagonal().cwiseMax(1e-6 * score.traces.cwiseAbs2()).cwiseMax(1e-300);
    if (objective - score.objective < 0.1) correct(curvature, trial - x, slope - slope_);
    objective = score.objective;
    x = trial;
    slope_ = slope;
    const Vector step = bounded_step(curvature, slope, x);
    trial = x + step;
    return -slope.dot(step) < tolerance;
  }

  Index sample;
  Vector x, trial;
  double objective = std::numeric_limits<double>::infinity();

 private:
  // A BFGS update with the last step makes the final convergence faster than linear.
  static void correct(Matrix& curvature, const Vector& step, const Vector& slope_change) {
    const Vector expected = curvature.lazyProduct(step);
    const double seen = slope_change.dot(step), assumed = expected.dot(step);
    if (!(seen > 0.01 * assumed && assumed > 0)) return;
    curvature.noalias() += (slope_change / seen) * slope_change.transpose();
    curvature.noalias() -= (expected / assumed) * expected.transpose();
  }

  Vector slope_;
};

class DenseSolver : public Solver {
 public:
  DenseSolver(const Projection& projection, const FixedAdjustment& base, const Model& model) {
    // Scaled so that A's pivots are at least one, as LaneMatrix needs.
    const Matrix inverse = base.factor().inverse();
    scale_ = inverse.diagonal().cwiseSqrt();
    likelihood_.base = scale_.asDiagonal() * base.total() * scale_.asDiagonal();
    inverse_ = scale_.cwiseInverse().asDiagonal() * inverse * scale_.cwiseInverse().asDiagonal();
    cross_ = scale_.asDiagonal() * projection.cross();
    prior_variance_ = projection.prior_variance();
    constant_ = base.constant() - base.factor().log_determinant() - 2 * scale_.array().log().sum();
    units_.resize(model.q());
    for (Index k = 0; k < model.q(); ++k) {
      units_[k] = 1 / model.terms[k].trace_with(inverse);
      likelihood_.terms.push_back(scaled(model.terms[k], units_[k]));
    }
  }

  double cost() const override {
    const auto size = static_cast<double>(scale_.size());
    return 4e4 + size * size * (size + 10 * static_cast<double>(units_.size()));
  }

  Matrix reduce(const Matrix& residuals) const override { return scale_.asDiagonal() * residuals; }

  Index pool_size() const override { return switched_pool_size(units_.size()); }

  // A term is large if it alone could explain the residual that it covers.
  std::vector<Matrix> starts(const Matrix& d, std::span<const Index> numbers) const override {
    const Matrix z = transform_batch(inverse_, d);
    Matrix large(units_.size(), d.cols());
    for (Index k = 0; k < large.rows(); ++k) {
      const Term& term = likelihood_.terms[k];
      if (term.shape == Term::Shape::dense) {
        large.row(k) = transform_batch(Matrix::Ones(1, z.rows()),
                                       z.cwiseProduct(transform_batch(term.values, z)));
      } else {
        large.row(k) = transform_batch(term.values, z.cwiseAbs2());
      }
      const auto rank = static_cast<double>(
          term.shape == Term::Shape::dense ? z.rows() : (term.values.array() != 0).count());
      large.row(k) = 10 * rank * large.row(k).cwiseMax(1);
    }
    std::vector<Matrix> points = switched_starts(large, numbers);
    // A term of high rank can also settle on a weak part of the residual, far below that size.
    for (std::size_t i = 0; i < points.size(); ++i) {
      if (numbers[i] < 2 || numbers[i] % 2 == 1) continue;
      const Vector powers = RandomStream{1, Purpose::starts}.uniforms(numbers[i], large.rows());
      for (Index k = 0; k < large.rows(); ++k) {
        points[i].row(k) = points[i].row(k).array().pow(powers[k]);
      }
    }
    return points;
  }

  void descend(const Matrix& d, Accuracy accuracy, Descent& descent) const override {
    const double tolerance = accuracy == Accuracy::statistics ? 1e-7 : 1e-16;
    std::vector<Search> searches;
    for (const Index sample : descent.unconverged) {
      searches.emplace_back(sample, descent.x.col(sample));
    }
    std::vector<Score> scores(searches.size());
    for (int evaluation = 0; evaluation < EVALUATIONS && !searches.empty(); ++evaluation) {
      score_trials(d, searches, scores);
      const Score* score = scores.data();
      std::erase_if(searches, [&](Search& search) {
        const bool converged = search.advance(*score++, tolerance);
        descent.x.col(search.sample) = search.x;
        descent.objective(0, search.sample) = search.objective;
        return converged;
      });
    }
    descent.unconverged.clear();
    for (const Search& search : searches) descent.unconverged.push_back(search.sample);
  }

  double objective(const Vector& d, const Vector& x, Vector& gradient) const override {
    Score score;
    likelihood_.score(d, x, false, score);
    gradient = score.traces - score.squares;
    return score.objective;
  }

  void move_to(const Matrix& d, const Matrix& x, Index samples, Fits& fits) const override {
    Matrix right(d.rows(), 1 + cross_.cols());
    right.rightCols(cross_.cols()) = cross_;
    for (Index sample = 0; sample < samples; ++sample) {
      const std::optional<Cholesky> factor = Cholesky::of(likelihood_.total(x.col(sample)));
      if (!factor) throw RunError("a fitted covariance is singular to rounding");
      right.col(0) = d.col(sample);
      const Matrix whitened = factor->whiten(right);
      const auto targets = whitened.rightCols(cross_.cols());
      fits.abic(0, sample) = constant_ + factor->log_determinant() + whitened.col(0).squaredNorm();
      fits.shift.col(sample) = targets.transpose().lazyProduct(whitened.col(0));
      fits.variance.col(sample) = prior_variance_ - targets.colwise().squaredNorm().transpose();
    }
  }

 private:
  Term scaled(const Term& term, double unit) const {
    const Matrix values = unit * (scale_.asDiagonal() * term.dense() * scale_.asDiagonal());
    if (values.isDiagonal(0)) return {Term::Shape::diagonal, values.diagonal().transpose(), {}};
    return {Term::Shape::dense, values, {}};
  }

  void score_trials(const Matrix& d, const std::vector<Search>& searches,
                    std::vector<Score>& scores) const {
    const Index count = std::ssize(searches);
    if (d.rows() > LARGEST_IN_LANES) {
      for (Index i = 0; i < count; ++i) {
        likelihood_.score(d.col(searches[i].sample), searches[i].trial, true, scores[i]);
      }
      return;
    }
    Matrix residuals(d.rows(), batch_width(count)), trials(units_.size(), residuals.cols());
    for (Index i = 0; i < residuals.cols(); ++i) {
      const Search& search = searches[std::min(i, count - 1)];
      residuals.col(i) = d.col(search.sample);
      trials.col(i) = search.trial;
    }
    likelihood_.score_batch(residuals, trials, std::span(scores).first(count));
  }

  Vector scale_;
  DenseLikelihood likelihood_;
  Matrix inverse_, cross_;
  Vector prior_variance_;
  // L less the objective.
  double constant_ = 0;
};

}  // namespace

std::unique_ptr<Solver> make_dense_solver(const Projection& projection, const FixedAdjustment& base,
                                          const Model& model) {
  return std::make_unique<DenseSolver>(projection, base, model);
}

}  // namespace abic::covariance
