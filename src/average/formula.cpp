#include "abic/average/formula.h"

#include <algorithm>
#include <bitset>
#include <numeric>

#include "abic/average/math_functions.h"
#include "abic/core/limits.h"

namespace abic::average {

Formula::Formula(const FormulaText& formula, const Scope& scope) {
  Expressions expressions;
  add_jacobian(expressions, parse_formula(formula, scope, expressions), scope.parameters.size());
  finish(std::move(expressions));
}

Formula::Formula(std::span<const Piece> pieces, const Scope& scope) {
  Expressions expressions;
  StepId value = Expressions::ZERO;
  for (const Piece& piece : pieces) {
    StepId part = parse_formula(*piece.formula, scope, expressions);
    if (pieces.size() > 1) {
      const StepId series = expressions.input(Operation::variable, scope.variables.size());
      const StepId own = expressions.constant(static_cast<double>(piece.series));
      const StepId is_own = expressions.is_zero(expressions.subtract(series, own));
      // This product is zero on the other series, even where the piece is not finite.
      part = expressions.chain_multiply(is_own, part);
    }
    value = expressions.add(value, part);
  }
  add_jacobian(expressions, value, scope.parameters.size());
  add_higher_orders(expressions);
  finish(std::move(expressions));
}

std::vector<Index> Formula::linear_parameters() const {
  const std::vector<StepId>& derivatives = orders_[1].results;
  std::vector<Index> order(derivatives.size());
  std::iota(order.begin(), order.end(), 0);
  if (is_linear_) return order;

  using Parameters = std::bitset<limits::FIT_PARAMETERS>;
  std::vector<Parameters> used(orders_[1].end);
  for (StepId id = 0; id < orders_[1].end; ++id) {
    const Step& step = steps_[id];
    if (step.uses_inputs) used[id] = used[step.left] | used[step.right];
    if (step.operation == Operation::parameter) used[id].set(step.index);
  }
  // Of a*(1 + b*x + c*x^2), this takes b and c rather than a.
  std::vector<std::size_t> counts;
  counts.reserve(derivatives.size());
  for (const StepId derivative : derivatives) counts.push_back(used[derivative].count());
  std::ranges::sort(order, {}, [&](Index a) { return std::pair(counts[a], a); });
  std::vector<Index> linear;
  Parameters chosen, excluded;
  for (const Index a : order) {
    const Parameters& in_derivative = used[derivatives[a]];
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
  return std::ranges::any_of(steps_, [](const Step& step) {
    return step.operation == Operation::function && step.uses_inputs &&
           math_functions()[step.index].name == "sign";
  });
}

void Formula::add_jacobian(Expressions& expressions, StepId value, std::size_t parameters) {
  orders_[0] = {{value}, expressions.size()};
  const StepId unit_step = expressions.constant(UNIT_STEP);
  std::vector<StepId> rates(parameters, Expressions::ZERO);
  for (StepId& rate : rates) {
    rate = unit_step;
    orders_[1].results.push_back(expressions.differentiate(orders_[0].results, rates).front());
    rate = Expressions::ZERO;
  }
  orders_[1].end = expressions.size();
}

void Formula::add_higher_orders(Expressions& expressions) {
  std::vector<StepId> direction;
  for (std::size_t a = 0; a < orders_[1].results.size(); ++a) {
    direction.push_back(expressions.input(Operation::direction, a));
  }
  for (const int order : {2, 3}) {
    orders_[order].results = expressions.differentiate(orders_[order - 1].results, direction);
    orders_[order].end = expressions.size();
  }
}

void Formula::finish(Expressions&& expressions) {
  steps_ = std::move(expressions).release();
  is_linear_ =
      std::ranges::none_of(orders_[1].results, [&](StepId id) { return steps_[id].uses_inputs; });
}

}  // namespace abic::average
