// For hundreds of experiments and more, where all the time goes into factoring Vt. It takes one
// sample at a time, in as few steps as it can, on a dense factor or one in the low-rank form.
#include <algorithm>
#include <cmath>

#include "abic/core/batch.h"
#include "abic/core/interruption.h"
#include "abic/core/progress.h"
#include "abic/covariance/basins.h"
#include "abic/covariance/compression.h"
#include "abic/covariance/rounding.h"
#include "covariance/group_variances.h"
#include "covariance/scoring_search.h"
#include "covariance/solvers.h"

namespace abic::covariance {
namespace {

constexpr int EVALUATIONS = 100;
// The first starts of a costly fit may take this many cycles.
constexpr double FIRST_STARTS_CYCLES = 4e8;
// Among more terms than this, a random choice of those that are on seldom finds another minimum.
constexpr Index FEW_TERMS = 16;
// A point within this squared distance of a minimum, in its standard errors, leads to it.
constexpr double SAME_BASIN = 1;
// The share of a group's variance that calls for a start which trusts the group, and the most such
// starts. Two groups that contradict each other have two minima from a share of 0.8.
constexpr double MANIFOLD = 0.7;
constexpr Index MOST_TRUSTED = 6;

// tr(V⁻¹B_k) for each of a model's terms, where Vt has the low-rank form.
Vector traces_of(const TotalCovariance& total, const Factor& factor) {
  const Compression* const compression = total.compression();
  const std::vector<Term>& parts =
      compression != nullptr ? compression->terms : total.model().terms;
  Vector traces = Vector::Zero(total.model().q()), precision;
  for (Index k = 0; k < std::ssize(parts); ++k) {
    const Term& part = parts[k];
    double& trace = traces[compression != nullptr ? compression->sources[k] : k];
    if (part.is_diagonal()) {
      if (precision.size() == 0) precision = factor.inverse_diagonal();
      trace += part.diagonal().dot(precision);
    } else if (part.shape == Term::Shape::rank_one) {
      trace += factor.whiten(part.values.transpose()).squaredNorm();
    } else {
      for (const auto& [rows, values] : part.blocks.blocks()) {
        if (values.isZero(0)) continue;
        trace += values.cwiseProduct(factor.low_rank()->inverse_among(rows)).sum();
      }
    }
  }
  return traces;
}

class LargeSolver : public Solver {
 public:
  LargeSolver(const TotalCovariance& total, const FixedAdjustment& base)
      : total_(total), terms_(total.model().terms), base_(base.factor()) {
    const Index q = std::ssize(terms_);
    if (total.compression() != nullptr) base_ = total.quick_factor_at(Vector::Zero(q));
    // In the low-rank form the whole of V⁻¹ pays only for very many terms.
    if (base_.low_rank() == nullptr || 4 * q > base_.size()) groups_ = GroupVariances::of(terms_);
    if (groups_) {
      base_inverse_ = base_.inverse();
      units_ = groups_->sums(base_inverse_.diagonal()).cwiseInverse();
      groups_->scale(units_);
      needs_one_start_ = groups_->are_well_determined(base_inverse_);
    } else {
      units_ = traces_of(total, base_).cwiseInverse();
    }
    rows_.resize(q);
    for (Index k = 0; k < q; ++k) rows_[k] = terms_[k].diagonal().cwiseSign().sum();
    space_.largest = Solver::largest();
    space_.is_a_size.setConstant(q, true);
  }

  // Each step takes three times a factor's operations, at twelve a cycle.
  double cost() const override {
    const auto r = static_cast<double>(base_.size());
    const double operations =
        base_.low_rank() != nullptr ? base_.low_rank()->operations() : r * r * r / 3;
    return (needs_one_start_ ? 4 : 12) * operations / 4;
  }

  Matrix reduce(const Matrix& residuals) const override { return residuals; }

  Index pool_size() const override {
    return needs_one_start_ ? 1 : switched_pool_size(units_.size());
  }

  Index first_starts() const override {
    const double fewest = units_.size() <= FEW_TERMS ? 4 : 2;
    return std::lround(std::clamp(FIRST_STARTS_CYCLES / cost(), fewest, 8.0));
  }

  std::vector<Matrix> starts(const Matrix& d, std::span<const Index> numbers) const override {
    if (needs_one_start_) return {Matrix::Zero(units_.size(), d.cols())};
    // A study gives a single term to another solver, so here only the first sample counts.
    if (units_.size() == 1) {
      std::vector<Matrix> points;
      for (const double x : basins(d.col(0))) points.emplace_back(Matrix::Constant(1, d.cols(), x));
      points.resize(std::min(points.size(), numbers.size()));
      return points;
    }
    Matrix large(units_.size(), d.cols());
    for (Index j = 0; j < d.cols(); ++j) {
      large.col(j) = is_copy(d, j) ? Vector(large.col(j - 1)) : large_sizes(d.col(j));
    }
    return switched_starts(large, numbers);
  }

  void descend(const Matrix& d, Accuracy accuracy, Descent& descent) const override {
    Stage stage({"fits", std::ssize(descent.unconverged)});
    Index done = 0;
    std::optional<End> end;
    std::erase_if(descent.unconverged, [&](Index sample) {
      const Goal goal{d.col(sample), accuracy, descent.held};
      // The starts of one residual are neighbours in the batch.
      const End* const known = end && is_copy(d, sample) ? &*end : nullptr;
      end = descend_from(descent.x.col(sample), goal, known);
      if (needs_one_start_ && accuracy == Accuracy::statistics) try_other_basins(goal, *end);
      descent.x.col(sample) = end->x;
      descent.objective(0, sample) = end->objective;
      stage.reach(++done);
      return end->has_converged;
    });
  }

  double objective(const Vector& d, const Vector& x, Vector& gradient) const override {
    const Score found = point_at(d, x, false).score;
    gradient = found.traces - found.squares;
    return found.objective;
  }

  double value(const Vector& d, const Vector& x) const override { return parts_at(d, x).sum(); }

 private:
  struct Point {
    Vector x;
    Score score;
    // V⁻¹d and, for group variances, the diagonal of V⁻¹.
    Vector z = {}, precision = {};
  };
  struct End {
    Vector x;
    double objective;
    bool has_converged;
    // The last point that was scored, which is at most a short step away.
    Point last;
  };

  struct Goal {
    Vector d;
    Accuracy accuracy;
    Index held;
  };

  static bool is_copy(const Matrix& d, Index j) { return j > 0 && d.col(j) == d.col(j - 1); }

  // A term is large if it alone could explain the residual that it covers.
  Vector large_sizes(const Vector& d) const {
    return rows_.cwiseProduct(squares_of(base_.solve(d)).cwiseMax(1));
  }

  // It gives up once it is close to the `known` minimum, which may be null.
  End descend_from(const Vector& start, const Goal& goal, const End* known) const {
    const double tolerance = goal.accuracy == Accuracy::statistics ? 1e-7 : 1e-12;
    SearchSpace space = space_;
    space.held = goal.held;
    Search search(0, start);
    Point point;
    bool has_converged = false;
    for (int evaluation = 0; evaluation < EVALUATIONS && !has_converged; ++evaluation) {
      throw_if_stopped();
      point = point_at(goal.d, search.trial, true);
      has_converged = search.advance(point.score, space, tolerance);
      // With a variance for each experiment, these two are as large as Vt.
      point.score.information = point.score.expected_information = Matrix();
      if (known == nullptr || !known->has_converged || search.objective < known->objective)
        continue;
      // A term's information is at least its trace squared, over its number of rows.
      const Vector distances = known->last.score.traces.cwiseProduct(search.trial - known->x);
      if (distances.cwiseAbs2().cwiseQuotient(rows_).sum() < SAME_BASIN) return *known;
    }
    return {search.x, search.objective, has_converged, std::move(point)};
  }

  // Well determined groups have another minimum only for one of two reasons, which the first shows.
  void try_other_basins(const Goal& goal, End& end) const {
    const auto is_lower_from = [&](const Vector& start) {
      End other = descend_from(start, goal, &end);
      const bool is_lower = other.objective < end.objective - 1e-5;
      if (is_lower) end = std::move(other);
      return is_lower;
    };
    if (end.last.z.size() == 0) return;
    // A group whose variance has grown manifold may instead be right, and the others wrong.
    Vector shares = end.x.cwiseProduct(end.last.score.traces).cwiseQuotient(rows_);
    for (Index tries = 0, k = 0; tries < MOST_TRUSTED && shares.maxCoeff(&k) > MANIFOLD; ++tries) {
      Vector start = large_sizes(goal.d);
      start[k] = shares[k] = 0;
      is_lower_from(start);
    }
    std::optional<Vector> start;
    do {
      start = groups_->other_basin(end.last.x, end.last.precision, end.last.z);
    } while (start && is_lower_from(*start));
  }

  // Nothing where rounding or overflow defeats the factor.
  std::optional<Factor> factor_at(const Vector& x) const {
    if (x.isZero(0)) return base_;
    return total_.plain_factor_at(units_.cwiseProduct(x));
  }

  ObjectiveParts parts_at(const Vector& d, const Vector& x) const {
    const std::optional<Factor> factor = factor_at(x);
    return factor ? ObjectiveParts{factor->log_determinant(), factor->whiten(d).squaredNorm()}
                  : ObjectiveParts{};
  }

  Vector squares_of(const Vector& z) const {
    if (groups_) return groups_->sums(z.cwiseAbs2());
    Vector squares(units_.size());
    for (Index k = 0; k < squares.size(); ++k) squares[k] = units_[k] * z.dot(terms_[k].times(z));
    return squares;
  }

  Point point_at(const Vector& d, const Vector& x, bool with_information) const {
    const Index q = x.size();
    Point point{x, {HUGE_VAL, Vector::Zero(q), Vector::Zero(q), {}}};
    const std::optional<Factor> factor = factor_at(x);
    if (!factor) return point;
    Score& score = point.score;
    const Matrix whitened = factor->whiten(d).transpose();
    point.z = factor->unwhitened_rows(whitened).transpose();
    score.objective = factor->log_determinant() + whitened.squaredNorm();
    if (total_.projection().low_rank) score.rounding = total_.projection().low_rank->rounding;
    score.squares = squares_of(point.z);
    if (groups_) {
      const Matrix own = x.isZero(0) ? Matrix() : factor->inverse();
      const Matrix& inverse = x.isZero(0) ? base_inverse_ : own;
      point.precision = inverse.diagonal();
      score.traces = groups_->sums(point.precision);
      if (with_information) groups_->inform(inverse, point.z, score);
      return point;
    }
    score.traces = units_.cwiseProduct(traces_of(total_, *factor));
    Matrix products(d.size(), with_information ? q : 0);
    for (Index k = 0; k < products.cols(); ++k) {
      products.col(k) = units_[k] * terms_[k].times(point.z);
    }
    products = factor->whiten(products);
    score.information = products.transpose() * products;
    return point;
  }

  // The least eigenvalues of a singular term are its rounding, and no place for a search.
  std::vector<double> basins(const Vector& d) const {
    const double rounding_rate = EPSILON * total_.rounding_rates()[0] * units_[0];
    return basins_of([&](double x) { return parts_at(d, Vector::Constant(1, x)); },
                     NEGLIGIBLE_ROUNDING / rounding_rate);
  }

  const TotalCovariance& total_;
  const std::vector<Term>& terms_;
  Factor base_;
  SearchSpace space_;
  // How many experiments each term reaches.
  Vector rows_;
  // With these the steps are Newton's. All samples share the first step's inverse.
  std::optional<GroupVariances> groups_;
  Matrix base_inverse_;
  bool needs_one_start_ = false;
};

}  // namespace

std::unique_ptr<Solver> make_large_solver(const TotalCovariance& total,
                                          const FixedAdjustment& base) {
  return std::make_unique<LargeSolver>(total, base);
}

}  // namespace abic::covariance
