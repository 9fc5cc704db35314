// Any terms and doubts. Each sample takes Fisher-scoring steps of its own, and the samples that
// need the likelihood at a new point get it together.
#include "abic/core/batch.h"
#include "abic/core/interruption.h"
#include "abic/core/random.h"
#include "covariance/dense_likelihood.h"
#include "covariance/doubt_terms.h"
#include "covariance/scoring_search.h"
#include "covariance/solvers.h"

namespace abic::covariance {
namespace {

constexpr int EVALUATIONS = 100;

class DenseSolver : public Solver {
 public:
  DenseSolver(const TotalCovariance& total, const FixedAdjustment& base)
      : total_(total),
        terms_(std::ssize(total.model().terms)),
        scale_(total.projection().base_precision.cwiseSqrt()) {
    const Projection& projection = total.projection();
    const Model& model = total.model();
    if (model.doubts.size() > 0) doubts_.emplace(total);
    Matrix unscaled = doubts_ ? doubts_->base() : projection.base();
    if (model.fixed) model.fixed->add_to(unscaled);
    likelihood_.base = scale_.asDiagonal() * unscaled * scale_.asDiagonal();
    const Matrix inverse = base.factor().inverse();
    inverse_ = scale_.cwiseInverse().asDiagonal() * inverse * scale_.cwiseInverse().asDiagonal();
    units_.resize(model.q());
    space_.largest = Solver::largest();
    space_.is_a_size.setConstant(model.q(), true);
    for (Index k = 0; k < terms_; ++k) {
      const double trace = projection.is_refined
                               ? base.factor().whiten(total.term_square_root(k)).squaredNorm()
                               : model.terms[k].trace_with(inverse);
      units_[k] = 1 / trace;
      likelihood_.terms.push_back(scaled(model.terms[k], units_[k]));
    }
    if (!doubts_) return;
    units_.tail(doubts()) = doubts_->units();
    for (const Matrix& matrix : doubts_->matrices()) likelihood_.terms.push_back(scaled(matrix, 1));
    for (Index k = 0; k < doubts(); ++k) space_.is_a_size[terms_ + k] = doubts_->is_like_a_term(k);
    if (model.doubts.has_correlation) space_.largest.tail(1).setConstant(LARGEST_CORRELATION);
  }

  Vector largest() const override { return space_.largest; }

  double cost() const override {
    return dense_descent_cost(scale_.size(), std::ssize(likelihood_.terms));
  }

  Matrix reduce(const Matrix& residuals) const override { return scale_.asDiagonal() * residuals; }

  Index pool_size() const override {
    // A doubt's starts do not follow the residual, so it needs more.
    return switched_pool_size(units_.size() + 2 * doubts());
  }

  // A term is large if it alone could explain the residual that it covers.
  std::vector<Matrix> starts(const Matrix& d, std::span<const Index> numbers) const override {
    const Matrix z = transform_batch(inverse_, d);
    Matrix large(terms_, d.cols());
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
    for (std::size_t i = 0; i < points.size() && doubts_; ++i) {
      points[i].conservativeResize(units_.size(), d.cols());
      points[i].bottomRows(doubts()).colwise() =
          doubts_->start(numbers[i]).cwiseQuotient(doubts_->units());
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
    SearchSpace space = space_;
    space.held = descent.held;
    for (int evaluation = 0; evaluation < EVALUATIONS && !searches.empty(); ++evaluation) {
      throw_if_stopped();
      // A profile has one sample, for which lanes would be wasted.
      score_trials(d, searches, descent.held < 0, scores);
      const Score* score = scores.data();
      std::erase_if(searches, [&](Search& search) {
        const bool converged = search.advance(*score++, space, tolerance);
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
      likelihood_.score(d, weights_at(x), false, score);
      take_to_x(x, score);
    } else {
      score = careful_score(d, x);
    }
    gradient = score.traces - score.squares;
    return score.objective;
  }

 private:
  Index doubts() const { return units_.size() - terms_; }

  // Doubts have no square-root form. TotalCovariance::at() refuses a fit of them that needs one.
  bool can_be_summed(const Vector& x) const {
    return doubts_ || total_.can_be_summed(units_.cwiseProduct(x));
  }

  // The weight of each of the likelihood's terms.
  Vector weights_at(const Vector& x) const {
    if (!doubts_) return x;
    Vector weights(likelihood_.terms.size());
    weights << x.head(terms_), doubts_->weights(units_.cwiseProduct(x).tail(doubts()));
    return weights;
  }

  // Turns a score in those weights into one in x.
  void take_to_x(const Vector& x, Score& score) const {
    if (!doubts_) return;
    Matrix jacobian = Matrix::Identity(score.traces.size(), x.size());
    jacobian.bottomRightCorner(jacobian.rows() - terms_, doubts()) =
        doubts_->jacobian(units_.cwiseProduct(x).tail(doubts())) * doubts_->units().asDiagonal();
    score.traces = jacobian.transpose() * score.traces;
    score.squares = jacobian.transpose() * score.squares;
    if (score.information.size() == 0) return;
    score.information = jacobian.transpose() * score.information * jacobian;
  }

  Score careful_score(const Vector& d, const Vector& x) const {
    Score score = square_root_score(total_, units_, d.cwiseQuotient(scale_), x);
    score.objective += 2 * scale_.array().log().sum();
    return score;
  }

  Term scaled(const Term& term, double unit) const {
    if (!term.is_diagonal()) return scaled(term.dense(), unit);
    const Vector values = unit * scale_.cwiseProduct(term.diagonal()).cwiseProduct(scale_);
    return {Term::Shape::diagonal, values.transpose(), {}};
  }

  Term scaled(const Matrix& matrix, double unit) const {
    const Matrix values = unit * (scale_.asDiagonal() * matrix * scale_.asDiagonal());
    if (values.isDiagonal(0)) return {Term::Shape::diagonal, values.diagonal().transpose(), {}};
    return {Term::Shape::dense, values, {}};
  }

  void score_trials(const Matrix& d, const std::vector<Search>& searches, bool may_use_lanes,
                    std::vector<Score>& scores) const {
    const bool is_in_lanes =
        may_use_lanes && d.rows() <= LARGEST_IN_LANES && !total_.projection().is_refined;
    if (is_in_lanes) score_in_lanes(d, searches, scores);
    for (std::size_t i = 0; i < searches.size(); ++i) {
      const Search& search = searches[i];
      if (!can_be_summed(search.trial)) {
        scores[i] = careful_score(d.col(search.sample), search.trial);
      } else if (!is_in_lanes) {
        throw_if_stopped();
        likelihood_.score(d.col(search.sample), weights_at(search.trial), true, scores[i]);
      }
      take_to_x(search.trial, scores[i]);
    }
  }

  void score_in_lanes(const Matrix& d, const std::vector<Search>& searches,
                      std::vector<Score>& scores) const {
    const Index count = std::ssize(searches);
    Matrix residuals(d.rows(), batch_width(count));
    Matrix trials(likelihood_.terms.size(), residuals.cols());
    for (Index i = 0; i < residuals.cols(); ++i) {
      const Search& search = searches[std::min(i, count - 1)];
      residuals.col(i) = d.col(search.sample);
      trials.col(i) = weights_at(search.trial);
    }
    likelihood_.score_batch(residuals, trials, std::span(scores).first(count));
  }

  const TotalCovariance& total_;
  // The number of the model's terms, whose x come before those of its doubts.
  Index terms_;
  std::optional<DoubtTerms> doubts_;
  SearchSpace space_;
  // The experiments are scaled by this, so that A's pivots are at least one, as LaneMatrix needs.
  Vector scale_;
  // The likelihood and A⁻¹ of the scaled experiments.
  DenseLikelihood likelihood_;
  Matrix inverse_;
};

}  // namespace

std::unique_ptr<Solver> make_dense_solver(const TotalCovariance& total,
                                          const FixedAdjustment& base) {
  return std::make_unique<DenseSolver>(total, base);
}

// A fixed part for the steps' small matrices, and then an inverse and a product for each term.
double dense_descent_cost(Index experiments, Index terms) {
  const auto size = static_cast<double>(experiments);
  return 4e4 + size * size * (size + 10 * static_cast<double>(terms));
}

}  // namespace abic::covariance
