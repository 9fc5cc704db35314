// A formula f(a, x) with its exact derivatives in the parameters a, at many points at once.
#pragma once

#include <array>

#include "abic/average/parser.h"
#include "abic/core/matrix.h"

namespace abic::average {

class Formula {
 public:
  // An observable, which has first derivatives alone.
  Formula(const FormulaText& formula, const Scope& scope);
  // A model, which has derivatives to third order. Where there are several pieces, one more
  // variable, after the scope's, gives each point's series.
  Formula(std::span<const Piece> pieces, const Scope& scope);

  // Whether its first derivatives are the same for any parameters.
  bool is_linear() const { return is_linear_; }
  // As many parameters as it finds in which the formula is linear, all at once, while the others
  // are held: the amplitudes of a sum of exponentials, say. They are in rising order.
  std::vector<Index> linear_parameters() const;
  // Whether a parameter stands inside abs() or sign().
  bool has_kinks() const;
  Index steps() const;

 private:
  friend class Evaluator;

  // First derivatives are found along a step of this length, and divided by it at the end. The
  // derivative of exp(100*a) then stays finite for as long as its value does, and a power of two
  // changes no digit.
  static constexpr double UNIT_STEP = 0x1p-32;

  // The steps that give one order of derivatives, once the lower orders are known.
  struct Order {
    std::vector<StepId> results;
    StepId end = 0;
  };

  // The steps of one piece. It has derivatives only in the parameters that it uses.
  struct Program {
    Program(const Piece& piece, const Scope& scope, int highest_order);

    Index series = 0;
    std::vector<Step> steps;
    std::vector<Index> parameters;
    std::array<Order, 4> orders;
  };

  bool has_constant_jacobian() const;

  std::vector<Program> programs_;
  Index parameters_ = 0;
  Index variables_ = 0;
  bool is_linear_ = false;
};

// Runs a formula's steps. Results have one point to a column, and last until the same function is
// called again. Each function needs those above it to have been called, and works at the parameters
// and along the direction that they were last given. F1, F2 and F3 are the derivatives of f.
class Evaluator {
 public:
  // `coordinates` has one variable to a row, and those that it lacks are zero. The formula must
  // outlive its use.
  void bind(const Formula& formula, const MatrixView& coordinates);

  // f, in one row.
  MatrixView values(const Vector& parameters);
  // F1_a, in row a.
  MatrixView jacobian() { return run(1); }
  // F2_ab v_b, in row a, for the direction v. Where v is long and the formula hardly changes along
  // it, this cancels once, early, whereas a product with the whole of F2 would be all rounding.
  MatrixView second_derivatives(std::span<const double> direction);
  // F3_abc v_b v_c, in row a.
  MatrixView third_derivatives() { return run(3); }

 private:
  // Some points of one piece, which are run together.
  struct Tile {
    const Formula::Program* program;
    // Its part of `points_`, and that count rounded up to whole vectors.
    Index first, count, width;
    // Where it has `width` registers for each step.
    Index offset = 0;
  };

  void cut_into_tiles(const Formula& formula);
  void run_without_inputs(const Tile& tile, StepId end);
  MatrixView run(int order);

  const Formula* formula_ = nullptr;
  Matrix coordinates_;
  // The points' positions, piece by piece.
  std::vector<Index> points_;
  std::vector<Tile> tiles_;
  // Whether the tiles take turns in the same registers, and so must repeat the lower orders.
  bool shares_registers_ = false;
  Vector registers_;
  Vector parameters_;
  Vector direction_;
  std::array<Matrix, 4> results_;
  // Whether each of those has its shape, and its zeros, for the present formula.
  std::array<bool, 4> is_cleared_ = {};
};

}  // namespace abic::average
