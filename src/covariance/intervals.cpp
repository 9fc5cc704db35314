// The interval of θ_k is where L, at its least over the other θ, is within 3.84 of the fit's. That
// takes about fifteen descents for each θ. Where those cost too much the others are held, and a
// term's L is then known in closed form: with B = R R', R'Vt⁻¹R = Q Λ Q' and y = Q'R'Vt⁻¹d,
//   L(θ + δ) − L(θ) = Σ ln(1 + δ λ) − δ y² / (1 + δ λ)
#include <boost/math/tools/toms748_solve.hpp>
#include <cmath>
#include <functional>

#include "abic/core/batch.h"
#include "abic/core/interruption.h"
#include "abic/core/weights.h"
#include "abic/covariance/fitter.h"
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
    return (std::isfinite(height) ? std::sqrt(std::max(height, 0.0)) : 100) - NORMAL_95;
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
      : total_(total), theta_(theta) {
    const Factor factor = total.at(theta).total;
    whitener_columns_ = factor.inverse_triangle().transpose();
    whitened_ = factor.whiten(residual);
  }

  Rise rise(Index k, double unit) const {
    const Matrix square_root = whitened_square_root(k);
    const Spectrum spectrum = spectrum_of(square_root * square_root.transpose());
    const Eigen::ArrayXd lambda = spectrum.values.cwiseMax(0);
    const Eigen::ArrayXd squares = (spectrum.vectors * (square_root * whitened_)).cwiseAbs2();
    return [lambda, squares, unit, fitted = theta_[k]](double x) {
      const double change = x * unit - fitted;
      return ((change * lambda).log1p() - change * squares / (1 + change * lambda)).sum();
    };
  }

 private:
  // (L⁻¹R)', from only those experiments that the term reaches.
  Matrix whitened_square_root(Index k) const {
    const Term& term = total_.model().terms[k];
    if (term.shape == Term::Shape::dense)
      return total_.term_square_root(k).transpose() * whitener_columns_;
    std::vector<Index> reached;
    for (Index i = 0; i < term.values.cols(); ++i) {
      if (term.values(0, i) != 0) reached.push_back(i);
    }
    const Vector values = term.values.row(0)(reached);
    const Matrix rows = whitener_columns_(reached, Eigen::indexing::all);
    if (term.shape == Term::Shape::rank_one) return values.transpose() * rows;
    return values.cwiseAbs().cwiseSqrt().asDiagonal() * rows;
  }

  const TotalCovariance& total_;
  const Vector& theta_;
  Matrix whitener_columns_;
  Vector whitened_;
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
  const Index closed_forms =
      intervals.is_profile || projection_.low_rank ? 0 : std::ssize(plan.total->model().terms);
  std::optional<HeldTerms> terms;
  if (closed_forms > 0) terms.emplace(*plan.total, residual, theta);
  std::optional<FittedPoint> point;
  if (closed_forms < q) point.emplace(solver, residual, theta);

  const Vector largest = solver.largest();
  for (Index k = 0; k < q; ++k) {
    const double unit = solver.units()[k];
    const Rise rise = k < closed_forms ? terms->rise(k, unit)
                      : fits_others    ? point->with_others_fitted(k)
                                       : point->with_others_held(k);
    // Each end gets a copy, and so starts from the fit.
    intervals.low[k] = std::min(theta[k], unit * end_of(Rise(rise), theta[k] / unit, 0));
    intervals.high[k] = std::max(theta[k], unit * end_of(Rise(rise), theta[k] / unit, largest[k]));
  }
  return intervals;
}

}  // namespace abic::covariance
