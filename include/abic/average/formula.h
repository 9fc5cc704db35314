// A user's formula f(a, x) with its exact derivatives in the parameters a, at many points at once.
#pragma once

#include <utility>

#include "abic/average/parser.h"
#include "abic/core/matrix.h"

namespace abic::average {

// The formula of one series of points.
struct Piece {
  const FormulaText* formula = nullptr;
  Index series = 0;
};

class Formula {
 public:
  // With first derivatives alone.
  Formula(const FormulaText& formula, const Scope& scope);
  // With derivatives to third order. Where there are several pieces, one more variable, after the
  // scope's, gives each point's series.
  Formula(std::span<const Piece> pieces, const Scope& scope);

  // The parameters a ≤ b whose second derivative is not identically zero.
  const std::vector<std::pair<int, int>>& pairs() const { return pairs_; }
  // Whether its first derivatives are the same for any parameters.
  bool is_linear() const;
  Index steps() const { return std::ssize(steps_); }

 private:
  friend class Evaluator;

  // The steps that give one order of derivatives, once the lower orders are known.
  struct Order {
    std::vector<StepId> results;
    StepId end = 0;
  };

  void add_slopes(Expressions& expressions, StepId value, const Scope& scope);
  void add_higher_orders(Expressions& expressions);

  std::vector<Step> steps_;
  Order orders_[4];
  std::vector<std::pair<int, int>> pairs_;
};

// Results have one point to a column, and last until the same function is called again. After
// bind(), each function needs those above it to have been called for the same parameters.
class Evaluator {
 public:
  // `coordinates` has one variable to a row. The formula must outlive its use.
  void bind(const Formula& formula, const MatrixView& coordinates);

  // One row.
  const Matrix& values(const Vector& parameters) { return run(0, parameters.data()); }
  // One row for each parameter.
  const Matrix& slopes() { return run(1, nullptr); }
  // One row for each of the formula's pairs.
  const Matrix& curvatures() { return run(2, nullptr); }
  // The slopes of coefficients' · curvatures: third derivatives, summed over two of their indices.
  const Matrix& curvature_slopes(const Vector& coefficients) { return run(3, coefficients.data()); }

 private:
  const Matrix& run(int order, const double* inputs);

  const Formula* formula_ = nullptr;
  Index points_ = 0;
  Index width_ = 0;
  // `width_` numbers for each step.
  Vector registers_;
  Matrix results_[4];
};

}  // namespace abic::average
