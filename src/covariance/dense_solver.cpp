// Any terms. Each sample takes Fisher-scoring steps of its own, and the samples that need the
// likelihood at a new point get it together.
#include "abic/core/batch.h"
#include "abic/core/interruption.h"
#include "abic/core/random.h"
#include "covariance/dense_likelihood.h"
#include "covariance/solvers.h"

namespace abic::covariance {
namespace {

constexpr int EVALUATIONS = 100;
// Beyond this a matrix in each lane no longer fits the cache, and LAPACK is faster.
constexpr Index LARGEST_IN_LANES = 160;

// The step p ≥ -x that minimises gradient'p + p' hessian p / 2. It takes coordinate descent, which
// a singular Hessian cannot hurt.
Vector bounded_step(const Matrix& hessian, Vector gradient, const Vector& x) {
  Vector step = Vector::Zero(x.size());
  double gain = 0;
  for (int sweep = 0; sweep < 500; ++sweep) {
    double sweep_gain = 0;
    for (Index k = 0; k < x.size(); ++k) {
      const double moved = std::max(-x[k], step[k] - gradient[k] / hessian(k, k));
      const double change = moved - step[k];
      if (change == 0) continue;
      step[k] = moved;
      gradient += change * hessian.row(k).transpose();
      sweep_gain += change * change * hessian(k, k);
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
    const double rounding = score.rounding + 1e-11 * (1 + std::abs(score.objective));
    if (!(score.objective <= objective + rounding)) {
      trial = x + 0.3 * (trial - x);
      return false;
    }
    const Vector gradient = score.traces - score.squares;
    // The information is right at a minimum. Scaled like this, it also makes the step exact for a
    // single rank-one term at any distance.
    const Vector scale = (score.traces.array() / score.squares.array().max(1e-300)).sqrt();
    Matrix hessian = scale.asDiagonal() * score.information * scale.asDiagonal();
    hessian.diagonal() =
        hessian.diagonal().cwiseMax(1e-6 * score.traces.cwiseAbs2()).cwiseMax(1e-300);
    if (objective - score.objective < 0.1) correct(hessian, trial - x, gradient - gradient_);
    objective = score.objective;
    x = trial;
    gradient_ = gradient;
    const Vector step = bounded_step(hessian, gradient, x);
    trial = x + step;
    return -gradient.dot(step) < std::max(tolerance, score.rounding * score.rounding);
  }

  Index sample;
  Vector x, trial;
  double objective = std::numeric_limits<double>::infinity();

 private:
  // A BFGS update with the last step makes the final convergence faster than linear.
  static void correct(Matrix& hessian, const Vector& step, const Vector& gradient_change) {
    const Vector expected = hessian.lazyProduct(step);
    const double seen = gradient_change.dot(step), assumed = expected.dot(step);
    if (!(seen > 0.01 * assumed && assumed > 0)) return;
    hessian.noalias() += (gradient_change / seen) * gradient_change.transpose();
    hessian.noalias() -= (expected / assumed) * expected.transpose();
  }

  Vector gradient_;
};

class DenseSolver : public Solver {
 public:
  explicit DenseSolver(const TotalCovariance& total)
      : total_(total), scale_(total.projection().base_precision.cwiseSqrt()) {
    const Projection& projection = total.projection();
    const Model& model = total.model();
    const Matrix inverse = projection.base_factor.inverse();
    likelihood_.base = scale_.asDiagonal() * projection.base() * scale_.asDiagonal();
    inverse_ = scale_.cwiseInverse().asDiagonal() * inverse * scale_.cwiseInverse().asDiagonal();
    units_.resize(model.q());
    for (Index k = 0; k < model.q(); ++k) {
      const double trace = projection.is_refined
                               ? projection.base_factor.whiten(total.term_root(k)).squaredNorm()
                               : model.terms[k].trace_with(inverse);
      units_[k] = 1 / trace;
      likelihood_.terms.push_back(scaled(model.terms[k], units_[k]));
    }
  }

  // A fixed part for the steps' small matrices, and then an inverse and a product for each term.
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
      throw_if_stopped();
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
    if (can_be_summed(x)) {
      likelihood_.score(d, x, false, score);
    } else {
      score = careful_score(d, x);
    }
    gradient = score.traces - score.squares;
    return score.objective;
  }

 private:
  bool can_be_summed(const Vector& x) const { return total_.can_be_summed(units_.cwiseProduct(x)); }

  Score careful_score(const Vector& d, const Vector& x) const {
    Score score = square_root_score(total_, units_, d.cwiseQuotient(scale_), x);
    score.objective += 2 * scale_.array().log().sum();
    return score;
  }

  Term scaled(const Term& term, double unit) const {
    const Matrix values = unit * (scale_.asDiagonal() * term.dense() * scale_.asDiagonal());
    if (values.isDiagonal(0)) return {Term::Shape::diagonal, values.diagonal().transpose(), {}};
    return {Term::Shape::dense, values, {}};
  }

  void score_trials(const Matrix& d, const std::vector<Search>& searches,
                    std::vector<Score>& scores) const {
    const bool is_in_lanes = d.rows() <= LARGEST_IN_LANES && !total_.projection().is_refined;
    if (is_in_lanes) score_in_lanes(d, searches, scores);
    for (std::size_t i = 0; i < searches.size(); ++i) {
      const Search& search = searches[i];
      if (!can_be_summed(search.trial)) {
        scores[i] = careful_score(d.col(search.sample), search.trial);
      } else if (!is_in_lanes) {
        throw_if_stopped();
        likelihood_.score(d.col(search.sample), search.trial, true, scores[i]);
      }
    }
  }

  void score_in_lanes(const Matrix& d, const std::vector<Search>& searches,
                      std::vector<Score>& scores) const {
    const Index count = std::ssize(searches);
    Matrix residuals(d.rows(), batch_width(count)), trials(units_.size(), residuals.cols());
    for (Index i = 0; i < residuals.cols(); ++i) {
      const Search& search = searches[std::min(i, count - 1)];
      residuals.col(i) = d.col(search.sample);
      trials.col(i) = search.trial;
    }
    likelihood_.score_batch(residuals, trials, std::span(scores).first(count));
  }

  const TotalCovariance& total_;
  // The experiments are scaled by this, so that A's pivots are at least one, as LaneMatrix needs.
  Vector scale_;
  // The likelihood and A⁻¹ of the scaled experiments.
  DenseLikelihood likelihood_;
  Matrix inverse_;
};

}  // namespace

std::unique_ptr<Solver> make_dense_solver(const TotalCovariance& total) {
  return std::make_unique<DenseSolver>(total);
}

}  // namespace abic::covariance
