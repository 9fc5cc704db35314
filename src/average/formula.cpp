#include "abic/average/formula.h"

#include <algorithm>

namespace abic::average {

Formula::Formula(const FormulaText& formula, const Scope& scope) {
  Expressions expressions;
  add_slopes(expressions, parse_formula(formula, scope, expressions), scope);
  steps_ = std::move(expressions).release();
}

Formula::Formula(std::span<const Piece> pieces, const Scope& scope) {
  Expressions expressions;
  StepId value = Expressions::ZERO;
  for (const Piece& piece : pieces) {
    StepId part = parse_formula(*piece.formula, scope, expressions);
    if (pieces.size() > 1) {
      const StepId series = expressions.input(Operation::variable, scope.variables.size());
      const StepId own = expressions.constant(static_cast<double>(piece.series));
      // This product is zero on the other series, even where the piece is not finite.
      part = expressions.chain(expressions.is_zero(expressions.subtract(series, own)), part);
    }
    value = expressions.add(value, part);
  }
  add_slopes(expressions, value, scope);
  add_higher_orders(expressions);
  steps_ = std::move(expressions).release();
}

bool Formula::is_linear() const {
  return std::ranges::none_of(orders_[1].results,
                              [&](StepId id) { return steps_[id].uses_inputs; });
}

void Formula::add_slopes(Expressions& expressions, StepId value, const Scope& scope) {
  orders_[0] = {{value}, expressions.size()};
  orders_[1].results = expressions.gradient(value, static_cast<int>(scope.parameters.size()));
  orders_[1].end = expressions.size();
}

void Formula::add_higher_orders(Expressions& expressions) {
  const auto count = static_cast<int>(orders_[1].results.size());
  std::vector<StepId>& curvatures = orders_[2].results;
  for (int a = 0; a < count; ++a) {
    const std::vector<StepId> row = expressions.gradient(orders_[1].results[a], count, a);
    for (int b = a; b < count; ++b) {
      if (row[b] == Expressions::ZERO) continue;
      pairs_.emplace_back(a, b);
      curvatures.push_back(row[b]);
    }
  }
  orders_[2].end = expressions.size();

  StepId sum = Expressions::ZERO;
  for (std::size_t pair = 0; pair < curvatures.size(); ++pair) {
    const StepId coefficient = expressions.input(Operation::coefficient, pair);
    sum = expressions.add(sum, expressions.multiply(coefficient, curvatures[pair]));
  }
  orders_[3].results = expressions.gradient(sum, count);
  orders_[3].end = expressions.size();
}

}  // namespace abic::average
