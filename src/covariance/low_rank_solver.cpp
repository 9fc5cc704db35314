// Any terms, on a total covariance in the low-rank form. Each value of the likelihood takes a new
// factor, and the steps are the dense solver's.
#include <algorithm>
#include <cmath>
#include <map>

#include "abic/core/batch.h"
#include "abic/core/error.h"
#include "abic/covariance/low_rank.h"
#include "abic/covariance/rounding.h"
#include "covariance/scoring_search.h"
#include "covariance/solvers.h"

namespace abic::covariance {
namespace {

constexpr int EVALUATIONS = 100;
// The ratio of neighbours in the grid of a single x, and the x at which it ends.
constexpr double GRID_RATIO = 3, GRID_END = 1e10;

// tr(V⁻¹B_k) for each term.
Vector traces_of(const std::vector<Term>& terms, const Factor& total) {
  Vector traces = Vector::Zero(std::ssize(terms)), precision;
  for (Index k = 0; k < traces.size(); ++k) {
    const Term& term = terms[k];
    if (term.is_diagonal()) {
      if (precision.size() == 0) precision = total.inverse_diagonal();
      traces[k] = term.diagonal().dot(precision);
    } else if (term.shape == Term::Shape::rank_one) {
      traces[k] = total.whiten(term.values.transpose()).squaredNorm();
    } else {
      for (const auto& [rows, values] : term.blocks.blocks()) {
        if (values.isZero(0)) continue;
        traces[k] += values.cwiseProduct(total.low_rank()->inverse_among(rows)).sum();
      }
    }
  }
  return traces;
}

class LowRankSolver : public Solver {
 public:
  LowRankSolver(const TotalCovariance& total, const FixedAdjustment& base)
      : total_(total), terms_(total.model().terms), base_(base.factor()) {
    units_ = traces_of(terms_, base_).cwiseInverse();
    space_.largest = Solver::largest();
    space_.is_a_size.setConstant(units_.size(), true);
  }

  // Twelve steps, each of three times a factor's operations, at twelve a cycle.
  double cost() const override { return 3 * base_.low_rank()->operations(); }

  Matrix reduce(const Matrix& residuals) const override { return residuals; }

  Index pool_size() const override { return switched_pool_size(units_.size()); }

  // These are for the first sample, since only `adjust` has this form.
  std::vector<Matrix> starts(const Matrix& d, std::span<const Index> numbers) const override {
    if (units_.size() == 1) {
      std::vector<Matrix> points;
      for (const double x : basins(d.col(0))) points.emplace_back(Matrix::Constant(1, d.cols(), x));
      points.resize(std::min(points.size(), numbers.size()));
      return points;
    }
    const Vector z = base_.solve(d.col(0));
    Vector large(units_.size());
    for (Index k = 0; k < large.size(); ++k) {
      const auto rows = static_cast<double>((terms_[k].diagonal().array() != 0).count());
      large[k] = rows * std::max(1.0, units_[k] * z.dot(terms_[k].times(z)));
    }
    return switched_starts(constant_batch(large, d.cols()), numbers);
  }

  void descend(const Matrix& d, Accuracy accuracy, Descent& descent) const override {
    const double tolerance = accuracy == Accuracy::statistics ? 1e-7 : 1e-12;
    SearchSpace space = space_;
    space.held = descent.held;
    std::erase_if(descent.unconverged, [&](Index sample) {
      Search search(sample, descent.x.col(sample));
      bool has_converged = false;
      for (int evaluation = 0; evaluation < EVALUATIONS && !has_converged; ++evaluation) {
        has_converged = search.advance(score(d.col(sample), search.trial, true), space, tolerance);
      }
      descent.x.col(sample) = search.x;
      descent.objective(0, sample) = search.objective;
      return has_converged;
    });
  }

  double objective(const Vector& d, const Vector& x, Vector& gradient) const override {
    const Score found = score(d, x, false);
    gradient = found.traces - found.squares;
    return found.objective;
  }

  double value(const Vector& d, const Vector& x) const override {
    const Parts parts = parts_at(d, x);
    return parts.log_determinant + parts.chi2;
  }

 private:
  struct Parts {
    double log_determinant = HUGE_VAL, chi2 = 0;
  };

  // Nothing where rounding or overflow defeats the factor.
  std::optional<Factor> factor_at(const Vector& x) const {
    if (x.isZero(0)) return base_;
    return total_.low_rank_factor(units_.cwiseProduct(x));
  }

  Parts parts_at(const Vector& d, const Vector& x) const {
    const std::optional<Factor> factor = factor_at(x);
    return factor ? Parts{factor->log_determinant(), factor->whiten(d).squaredNorm()} : Parts{};
  }

  Score score(const Vector& d, const Vector& x, bool with_information) const {
    const Index q = x.size();
    Score found{HUGE_VAL, Vector::Zero(q), Vector::Zero(q), {}};
    const std::optional<Factor> factor = factor_at(x);
    if (!factor) return found;
    const Matrix whitened = factor->whiten(d).transpose();
    const Vector z = factor->unwhitened_rows(whitened).transpose();
    found.objective = factor->log_determinant() + whitened.squaredNorm();
    found.rounding = total_.projection().low_rank->rounding;
    found.traces = units_.cwiseProduct(traces_of(terms_, *factor));
    Matrix products(z.size(), with_information ? q : 0);
    for (Index k = 0; k < q; ++k) {
      const Vector product = units_[k] * terms_[k].times(z);
      found.squares[k] = z.dot(product);
      if (with_information) products.col(k) = product;
    }
    products = factor->whiten(products);
    found.information = products.transpose() * products;
    return found;
  }

  // The local minima over a grid of the single x, from the lowest up. ln|V| rises with x and χ²
  // falls, so between a and b the objective is at least ln|V(a)| + χ²(b). That rules out most of
  // the grid unseen.
  std::vector<double> basins(const Vector& d) const {
    const double rounding_rate = EPSILON * total_.rounding_rates()[0] * units_[0];
    const double end = std::clamp(NEGLIGIBLE_ROUNDING / rounding_rate, GRID_RATIO, GRID_END);
    const auto x_at = [](int point) { return point == 0 ? 0 : std::pow(GRID_RATIO, point - 1); };
    std::map<int, Parts> seen;
    double least = HUGE_VAL;
    const auto look_at = [&](int point) {
      const Parts parts = seen[point] = parts_at(d, Vector::Constant(1, x_at(point)));
      least = std::min(least, parts.log_determinant + parts.chi2);
    };
    look_at(0);
    for (int next = 1 + static_cast<int>(std::log(end) / std::log(GRID_RATIO)); next > 0;) {
      look_at(next);
      next = 0;
      double lowest_bound = least;
      for (auto low = seen.begin(), high = std::next(low); high != seen.end(); low = high++) {
        const double bound = low->second.log_determinant + high->second.chi2;
        if (high->first == low->first + 1 || !(bound < lowest_bound)) continue;
        lowest_bound = bound;
        next = (low->first + high->first) / 2;
      }
    }
    const auto height = [](auto at) { return at->second.log_determinant + at->second.chi2; };
    std::multimap<double, double> dips;
    for (auto at = seen.begin(); at != seen.end(); ++at) {
      const bool has_fallen = at == seen.begin() || height(at) < height(std::prev(at));
      const bool will_rise = std::next(at) == seen.end() || !(height(std::next(at)) < height(at));
      if (has_fallen && will_rise) dips.emplace(height(at), x_at(at->first));
    }
    std::vector<double> points;
    for (const auto& dip : dips) points.push_back(dip.second);
    return points;
  }

  const TotalCovariance& total_;
  const std::vector<Term>& terms_;
  Factor base_;
  SearchSpace space_;
};

}  // namespace

std::unique_ptr<Solver> make_low_rank_solver(const TotalCovariance& total,
                                             const FixedAdjustment& base) {
  return std::make_unique<LowRankSolver>(total, base);
}

}  // namespace abic::covariance
