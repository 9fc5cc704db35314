// The interval of θ_k is where L, at its least over the other θ, is within 3.84 of the fit's. That
// takes about fifteen descents for each θ. Where those cost too much the others are held, and a
// term's L is then known in closed form: with B = R R', R'Vt⁻¹R = Q Λ Q' and y = Q'R'Vt⁻¹d,
//   L(θ + δ) − L(θ) = Σ ln(1 + δ λ) − δ y² / (1 + δ λ)
#include <boost/math/tools/toms748_solve.hpp>
#include <cmath>
#include <functional>

#include "abic/core/batch.h"
#include "abic/core/interruption.h"
#include "abic/core/progress.h"
#include "abic/core/weights.h"
#include "abic/covariance/fitter.h"
#include "abic/covariance/low_rank.h"
#include "covariance/multistart.h"
#include "covariance/solvers.h"

namespace abic::covariance {
namespace {

constexpr double DESCENTS_FOR_A_THETA = 15;
// The budget of one model's profiles, in the units of Solver::cost().
constexpr double PROFILE_CYCLES = 3e8;
// An end beyond this x counts as infinite.
constexpr double FARTHEST_X = 1e24;

// How far L lies above the fit's, as a function of one x.
using Rise = std::function<double(double)>;

// The x between the fit's and `bound` at which L has risen by 3.84, or else `bound`. It is sought
// in u = ln(1 + x), in which the root of the rise is nearly linear.
double end_of(const Rise& rise, double fitted, double bound) {
  const auto excess = [&](double u) {
    throw_if_stopped();
    const double height = rise(std::expm1(u));
    const double miss =
        (std::isfinite(height) ? std::sqrt(std::max(height, 0.0)) : 100) - NORMAL_95;
    // A zero ends the search, which would else go on to close its bracket from the other side.
    return std::abs(miss) < 2e-5 ? 0 : miss;
  };
  const double last = std::log1p(std::min(bound, FARTHEST_X));
  double inner = std::log1p(fitted), outer = inner, inside = -NORMAL_95, outside = inside;
  for (double step = 2; outside < 0; step *= 2) {
    if (outer == last) return bound;
    inner = outer;
    inside = outside;
    outer += std::clamp(last - outer, -step, step);
    if (std::abs(last - inner) <= step) outer = last;
    outside = excess(outer);
  }
  if (outer < inner) {
    std::swap(inner, outer);
    std::swap(inside, outside);
  }
  const auto is_close = [](double a, double b) { return b - a <= 1e-4 * std::min(1.0, b); };
  std::uintmax_t evaluations = 40;
  const auto [low, high] = boost::math::tools::toms748_solve(excess, inner, outer, inside, outside,
                                                             is_close, evaluations);
  return std::expm1((low + high) / 2);
}

// One fit, in a solver's variables.
class FittedPoint {
 public:
  FittedPoint(const Solver& solver, const Vector& residual, const Vector& theta)
      : solver_(solver),
        data_(solver.reduce(constant_batch(residual, BATCH_STEP))),
        x_(theta.cwiseQuotient(solver.units())),
        least_(objective(x_)) {}

  Rise with_others_held(Index k) const {
    return [this, k](double value) {
      Vector x = x_;
      x[k] = value;
      return objective(x) - least_;
    };
  }

  // Each descent starts where the last one inside the interval ended.
  Rise with_others_fitted(Index k) const {
    return [this, k, start = x_](double value) mutable {
      start[k] = value;
      Descent descent(constant_batch(start, BATCH_STEP), 1);
      descent.held = k;
      descent = descend(solver_, Optimizer::automatic, data_, std::move(descent));
      const double rise = descent.objective(0, 0) - least_;
      if (rise < NORMAL_95 * NORMAL_95) start = descent.x.col(0);
      return rise;
    };
  }

 private:
  double objective(const Vector& x) const { return solver_.value(data_.col(0), x); }

  const Solver& solver_;
  Matrix data_;
  Vector x_;
  double least_;
};

// The closed form for each term of one fit.
class HeldTerms {
 public:
  HeldTerms(const TotalCovariance& total, const Vector& residual, const Vector& theta)
      : total_(total), theta_(theta), factor_(total.quick_factor_at(theta)) {
    solved_ = factor_.solve(residual);
    whitened_ = factor_.whiten(residual);
    if (factor_.low_rank() == nullptr) whitener_columns_ = factor_.whitener().transpose();
    precision_ = factor_.low_rank() == nullptr ? Vector(whitener_columns_.rowwise().squaredNorm())
                                               : factor_.inverse_diagonal();
  }

  // The low-rank form has no closed form for a term whose matrix may be larger than itself.
  bool covers(Index k) const {
    const Term& term = total_.model().terms[k];
    const LowRankFactor* const low_rank = factor_.low_rank();
    if (low_rank == nullptr) return true;
    return term.is_diagonal() &&
           std::pow(term.diagonal().cwiseSign().sum(), 3) < low_rank->operations();
  }

  Rise rise(Index k, double unit) const {
    const auto [precision, pull] = along(k);
    const Spectrum spectrum = spectrum_of(precision);
    const Eigen::ArrayXd lambda = spectrum.values.cwiseMax(0);
    const Eigen::ArrayXd squares = (spectrum.vectors * pull).cwiseAbs2();
    return [lambda, squares, unit, fitted = theta_[k]](double x) {
      const double change = x * unit - fitted;
      return ((change * lambda).log1p() - change * squares / (1 + change * lambda)).sum();
    };
  }

 private:
  // R'Vt⁻¹R and R'Vt⁻¹d, from only those experiments that the term reaches.
  std::pair<Matrix, Vector> along(Index k) const {
    const auto of_rows = [&](const Matrix& rows) -> std::pair<Matrix, Vector> {
      return {rows * rows.transpose(), rows * whitened_};
    };
    const Term& term = total_.model().terms[k];
    if (term.shape == Term::Shape::dense) {
      return of_rows(total_.term_square_root(k).transpose() * whitener_columns_);
    }
    if (!term.is_diagonal()) return of_rows(term.values * whitener_columns_);
    const Vector diagonal = term.diagonal();
    std::vector<Index> reached;
    for (Index i = 0; i < diagonal.size(); ++i) {
      if (diagonal[i] != 0) reached.push_back(i);
    }
    const Vector root = diagonal(reached).cwiseSqrt();
    if (factor_.low_rank() == nullptr) {
      return of_rows(root.asDiagonal() * whitener_columns_(reached, Eigen::indexing::all));
    }
    const Matrix inverse = reached.size() == 1 ? Matrix(precision_(reached))
                                               : factor_.low_rank()->inverse_among(reached);
    return {root.asDiagonal() * inverse * root.asDiagonal(), root.cwiseProduct(solved_(reached))};
  }

  const TotalCovariance& total_;
  const Vector& theta_;
  Factor factor_;
  // Vt⁻¹d, W d, the diagonal of Vt⁻¹, and W' in the dense form.
  Vector solved_, whitened_, precision_;
  Matrix whitener_columns_;
};

}  // namespace

ThetaIntervals Fitter::intervals(Index model, const Vector& residual, const Vector& theta) const {
  const Index q = theta.size();
  ThetaIntervals intervals{Vector(q), Vector(q)};
  if (q == 0) return intervals;
  const Plan& plan = plans_[model];
  const double cost = DESCENTS_FOR_A_THETA * static_cast<double>(q) *
                      dense_descent_cost(projection_.experiments(), q);
  const bool fits_others = q > 1 && cost <= PROFILE_CYCLES;
  intervals.is_profile = q == 1 || fits_others;

  // Only the dense solver can hold one x.
  const std::unique_ptr<Solver> dense =
      fits_others && !projection_.low_rank
          ? make_dense_solver(*plan.total, plan.fixed ? *plan.fixed : base_)
          : nullptr;
  const Solver& solver = dense ? *dense : *plan.solver;
  const Index terms = std::ssize(plan.total->model().terms);
  std::optional<HeldTerms> held;
  if (!intervals.is_profile && terms > 0) held.emplace(*plan.total, residual, theta);
  std::optional<FittedPoint> point;

  Stage stage({"intervals", q});
  const Vector largest = solver.largest();
  for (Index k = 0; k < q; ++k) {
    const double unit = solver.units()[k];
    stage.reach(k);
    const bool has_closed_form = held && k < terms && held->covers(k);
    if (!has_closed_form && !point) point.emplace(solver, residual, theta);
    const Rise rise = has_closed_form ? held->rise(k, unit)
                      : fits_others   ? point->with_others_fitted(k)
                                      : point->with_others_held(k);
    // Each end gets a copy, and so starts from the fit.
    intervals.low[k] = std::min(theta[k], unit * end_of(Rise(rise), theta[k] / unit, 0));
    intervals.high[k] = std::max(theta[k], unit * end_of(Rise(rise), theta[k] / unit, largest[k]));
  }
  return intervals;
}

}  // namespace abic::covariance
