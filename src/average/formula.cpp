#include "abic/average/formula.h"

#include <algorithm>
#include <bitset>
#include <numeric>

#include "abic/average/math_functions.h"
#include "abic/average/substitutions.h"
#include "abic/core/limits.h"

namespace abic::average {

namespace {

// Beyond this many parameters a piece is differentiated backwards: see Expressions::gradient.
constexpr std::size_t MOST_FORWARD_PARAMETERS = 12;

std::vector<StepId> first_derivatives(Expressions& expressions, StepId value, StepId unit_step,
                                      const std::vector<Index>& used, std::size_t parameters) {
  if (used.size() > MOST_FORWARD_PARAMETERS) return expressions.gradient(value, unit_step, used);
  std::vector<StepId> derivatives, rates(parameters, Expressions::ZERO);
  for (const Index a : used) {
    rates[a] = unit_step;
    derivatives.push_back(expressions.differentiate({&value, 1}, rates).front());
    rates[a] = Expressions::ZERO;
  }
  return derivatives;
}

}  // namespace

Formula::Program::Program(const Piece& piece, const Scope& scope, int highest_order)
    : series(piece.series) {
  Expressions expressions;
  StepId value = parse_formula(*piece.formula, scope, expressions, piece.bindings);
  if (highest_order > 1 && scope.substitutions != nullptr) {
    value = scope.substitutions->model(expressions, value);
  }
  parameters = expressions.parameters();
  orders[0] = {{value}, expressions.size()};
  orders[1].results = first_derivatives(expressions, value, expressions.constant(UNIT_STEP),
                                        parameters, scope.parameters.size());
  orders[1].end = expressions.size();
  std::vector<StepId> direction;
  if (highest_order > 1) {
    direction.resize(scope.parameters.size(), Expressions::ZERO);
    for (const Index a : parameters) direction[a] = expressions.input(Operation::direction, a);
  }
  for (int order = 2; order <= highest_order; ++order) {
    orders[order].results = expressions.differentiate(orders[order - 1].results, direction);
    orders[order].end = expressions.size();
  }
  steps = std::move(expressions).release();
}

Formula::Formula(const FormulaText& formula, const Scope& scope)
    : parameters_(std::ssize(scope.parameters)) {
  programs_.emplace_back(Piece{&formula}, scope, 1);
  is_linear_ = has_constant_jacobian();
}

Formula::Formula(std::span<const Piece> pieces, const Scope& scope)
    : parameters_(std::ssize(scope.parameters)), variables_(std::ssize(scope.variables)) {
  Index total = 0;
  for (const Piece& piece : pieces) {
    programs_.emplace_back(piece, scope, 3);
    total += std::ssize(programs_.back().steps);
    require_few_steps(total);
  }
  is_linear_ = has_constant_jacobian();
}

Index Formula::steps() const {
  Index total = 0;
  for (const Program& program : programs_) total += std::ssize(program.steps);
  return total;
}

bool Formula::has_constant_jacobian() const {
  return std::ranges::all_of(programs_, [](const Program& program) {
    const auto varies = [&](StepId id) { return program.steps[id].uses_inputs; };
    return std::ranges::none_of(program.orders[1].results, varies);
  });
}

std::vector<Index> Formula::linear_parameters() const {
  std::vector<Index> order(parameters_);
  std::iota(order.begin(), order.end(), 0);
  if (is_linear_) return order;

  using Parameters = std::bitset<limits::FIT_PARAMETERS>;
  std::vector<Parameters> in_derivatives(parameters_);
  for (const Program& program : programs_) {
    const Order& first = program.orders[1];
    std::vector<Parameters> used(first.end);
    for (StepId id = 0; id < first.end; ++id) {
      const Step& step = program.steps[id];
      if (step.uses_inputs) used[id] = used[step.left] | used[step.right];
      if (step.operation == Operation::parameter) used[id].set(step.index);
    }
    for (std::size_t i = 0; i < first.results.size(); ++i) {
      in_derivatives[program.parameters[i]] |= used[first.results[i]];
    }
  }
  // Of a*(1 + b*x + c*x^2), this takes b and c rather than a.
  std::vector<std::size_t> counts;
  counts.reserve(in_derivatives.size());
  for (const Parameters& in_derivative : in_derivatives) counts.push_back(in_derivative.count());
  std::ranges::sort(order, {}, [&](Index a) { return std::pair(counts[a], a); });
  std::vector<Index> linear;
  Parameters chosen, excluded;
  for (const Index a : order) {
    const Parameters& in_derivative = in_derivatives[a];
    if (excluded[a] || in_derivative[a] || (in_derivative & chosen).any()) continue;
    chosen.set(a);
    excluded |= in_derivative;
    linear.push_back(a);
  }
  std::ranges::sort(linear);
  return linear;
}

bool Formula::has_kinks() const {
  // The derivative of abs() calls sign().
  const auto is_kink = [](const Step& step) {
    return step.operation == Operation::function && step.uses_inputs &&
           math_functions()[step.index].name == "sign";
  };
  return std::ranges::any_of(programs_, [&](const Program& program) {
    return std::ranges::any_of(program.steps, is_kink);
  });
}

}  // namespace abic::average
