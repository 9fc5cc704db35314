// A solver knows one structure of terms, and with it a cheap form of the likelihood. Its
// variables are x = θ / units(), which are of order one where a term begins to matter, and its
// objective is L less a constant of the sample. All matrices here are batches.
#pragma once

#include <limits>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "abic/covariance/fits.h"
#include "abic/covariance/model.h"

namespace abic::covariance {

// How close to a local minimum a descent goes.
enum class Accuracy {
  // To about 1e-6 in L, which no statistic can see.
  statistics,
  rounding,
};

// What a solver will fit, which decides how much set-up pays.
enum class Use { one_residual, many_samples };

struct Descent {
  // A descent from `start`, for the first `samples` of the batch.
  Descent(Matrix start, Index samples);

  Matrix x;
  // One row: the objective at x.
  Matrix objective;
  // The samples that have yet to reach a minimum, in rising order.
  std::vector<Index> unconverged;
  // Optional: minima that earlier starts found. A descent may give up once it is close to one.
  const Matrix* known = nullptr;
  // Optional, and only for a solver from make_dense_solver(): a row of x that must not move.
  Index held = -1;
};

class Solver {
 public:
  virtual ~Solver() = default;

  const Vector& units() const { return units_; }
  // The upper bound of each x. The lower one is zero.
  virtual Vector largest() const {
    return Vector::Constant(units_.size(), std::numeric_limits<double>::infinity());
  }
  // The rough cost of one descent, in cycles a sample. It sizes blocks and pilots, so it must not
  // come from a clock, and a change to it changes a study's starts. Each solver's formula follows
  // its count of operations; the coefficients are estimates, with no recorded measurement.
  virtual double cost() const = 0;

  // All that the other functions need of the residuals.
  virtual Matrix reduce(const Matrix& residuals) const = 0;

  // The likelihood can have several minima, so a solver offers a numbered pool of starts.
  virtual Index pool_size() const = 0;
  // How many of them a costly fit of one residual takes at a time.
  virtual Index first_starts() const { return 4; }
  virtual std::vector<Matrix> starts(const Matrix& data, std::span<const Index> numbers) const = 0;

  // Takes the unconverged samples down, in SIMD lanes. No sample's result depends on another.
  virtual void descend(const Matrix& data, Accuracy accuracy, Descent& descent) const = 0;

  // The objective of one sample and its gradient in x, for NLopt.
  virtual double objective(const Vector& data, const Vector& x, Vector& gradient) const = 0;
  // The objective alone, where that is cheaper.
  virtual double value(const Vector& data, const Vector& x) const {
    Vector gradient;
    return objective(data, x, gradient);
  }

  // A shortcut for the results: it takes the fits at θ = 0, and adds the changes in their L, shifts
  // and variances at x. Their error is EPSILON times shortcut_condition() times their values at
  // θ = 0, or the prior variances. Where that is too much the fitter uses TotalCovariance instead.
  virtual void move_to(const Matrix& /*data*/, const Matrix& /*x*/, Fits& /*fits*/) const {}
  // It is infinite for a solver that has no shortcut.
  virtual double shortcut_condition() const { return std::numeric_limits<double>::infinity(); }
  // For a solver of one term, if it has them: the weights with which the squares of reduce()'s
  // rows sum to what this x takes from χ².
  virtual std::optional<Vector> chi2_weights(double /*x*/) const { return {}; }

 protected:
  Vector units_;
};

// For a model with at least one θ. `base` is the adjustment with no terms. `total` must outlive
// the solver.
std::unique_ptr<Solver> make_solver(const TotalCovariance& total, const FixedAdjustment& base,
                                    Use use);

// The same as Solver::descend, one sample at a time with NLopt's L-BFGS.
void descend_with_nlopt(const Solver& solver, const Matrix& data, Descent& descent);

}  // namespace abic::covariance
