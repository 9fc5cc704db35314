#include "abic/average/expressions.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "abic/average/math_functions.h"
#include "abic/core/error.h"
#include "abic/core/limits.h"

namespace abic::average {
namespace {

// Up to here a whole power is a few products, which are faster than pow and as exact.
constexpr double LARGEST_WHOLE_POWER = 64;
// Room for a model of a few terms with all its derivatives.
constexpr std::size_t USUAL_STEPS = 128;

}  // namespace

double apply(const Step& step, double left, double right) {
  switch (step.operation) {
    case Operation::add:
      return left + right;
    case Operation::subtract:
      return left - right;
    case Operation::multiply:
      return left * right;
    case Operation::divide:
      return std::isinf(right) && std::abs(left) > LARGEST_OVER_INFINITY ? NAN : left / right;
    case Operation::chain_multiply:
      return left == 0 || right == 0 ? 0 : left * right;
    case Operation::chain_divide:
      return left == 0 ? 0 : left / right;
    case Operation::is_zero:
      return left == 0 ? 1 : 0;
    case Operation::power:
      return std::pow(left, right);
    default:
      return math_functions()[step.index].value(left);
  }
}

void require_few_steps(std::ptrdiff_t steps) {
  if (steps <= limits::FORMULA_STEPS) return;
  throw InputError("the formula and its derivatives take more than the limit of {} steps",
                   limits::FORMULA_STEPS);
}

std::size_t Expressions::ByStep::operator()(StepId id) const noexcept {
  const Step& step = (*steps)[id];
  constexpr std::size_t PRIME = 1'000'003;
  auto hash = std::bit_cast<std::uint64_t>(step.constant);
  for (const int field : {static_cast<int>(step.operation), step.index, step.left, step.right}) {
    hash = hash * PRIME + field;
  }
  return hash;
}

Expressions::Expressions()
    : distinct_steps_(USUAL_STEPS, ByStep{&steps_}, ByStep{&steps_}, &memory_) {
  steps_.reserve(USUAL_STEPS);
  constant(0);
  constant(1);
}

StepId Expressions::keep(const Step& step) {
  steps_.push_back(step);
  const auto [kept, is_new] = distinct_steps_.insert(size() - 1);
  if (!is_new) steps_.pop_back();
  require_few_steps(size());
  return *kept;
}

StepId Expressions::constant(double value) {
  // Adding zero turns -0 into 0.
  return keep({.constant = value + 0.0});
}

StepId Expressions::input(Operation kind, std::size_t index) {
  return keep({.operation = kind,
               .uses_inputs = kind != Operation::variable,
               .uses_variables = kind == Operation::variable,
               .index = static_cast<std::int32_t>(index)});
}

StepId Expressions::compute(Operation operation, StepId left, StepId right, std::int32_t index) {
  const Step& one = steps_[left];
  const Step& other = steps_[right];
  const Step step = {.operation = operation,
                     .uses_inputs = one.uses_inputs || other.uses_inputs,
                     .uses_variables = one.uses_variables || other.uses_variables,
                     .left = left,
                     .right = right,
                     .index = index};
  if (is_constant(left) && is_constant(right)) {
    return constant(apply(step, one.constant, other.constant));
  }
  return keep(step);
}

// The operands of a sum or a product are put in order, so that u + v and v + u are one step, and
// ZERO and ONE are on the left.
StepId Expressions::add(StepId left, StepId right) {
  if (left > right) std::swap(left, right);
  return left == ZERO ? right : compute(Operation::add, left, right);
}

StepId Expressions::subtract(StepId left, StepId right) {
  return right == ZERO ? left : compute(Operation::subtract, left, right);
}

StepId Expressions::multiply(StepId left, StepId right) {
  if (left > right) std::swap(left, right);
  if (left == ZERO) return ZERO;
  return left == ONE ? right : compute(Operation::multiply, left, right);
}

StepId Expressions::divide(StepId left, StepId right) {
  return right == ONE ? left : compute(Operation::divide, left, right);
}

StepId Expressions::chain_multiply(StepId left, StepId right) {
  if (left > right) std::swap(left, right);
  if (left == ZERO || left == ONE) return multiply(left, right);
  return compute(Operation::chain_multiply, left, right);
}

StepId Expressions::chain_divide(StepId left, StepId right) {
  return left == ZERO || right == ONE ? left : compute(Operation::chain_divide, left, right);
}

StepId Expressions::whole_power(StepId base, int exponent) {
  if (exponent < 0) return divide(ONE, whole_power(base, -exponent));
  if (exponent == 0) return ONE;
  const StepId even = square(whole_power(base, exponent / 2));
  return exponent % 2 == 0 ? even : multiply(even, base);
}

StepId Expressions::power(StepId base, StepId exponent) {
  if (is_constant(exponent)) {
    const double value = steps_[exponent].constant;
    if (value == 0.5) return call("sqrt", base);
    if (std::abs(value) <= LARGEST_WHOLE_POWER && value == std::round(value)) {
      return whole_power(base, static_cast<int>(value));
    }
  }
  return compute(Operation::power, base, exponent);
}

StepId Expressions::call(std::string_view function, StepId argument) {
  const Step inner = steps_[argument];
  const bool is_square = inner.operation == Operation::multiply && inner.left == inner.right;
  // So that the fit knows of its kink.
  if (function == "sqrt" && is_square) return call("abs", inner.left);
  const std::span<const MathFunction> all = math_functions();
  const auto index = std::ranges::find(all, function, &MathFunction::name) - all.begin();
  return compute(function == "exp" ? Operation::exp : Operation::function, argument, ZERO,
                 static_cast<std::int32_t>(index));
}

// d(u^p) = p u^p (du / u), since u^(p - 1) may be out of range. Where u = 0 it must be the usual
// p u^(p - 1) du, so there the exponent is lowered by one and the divisor is one.
StepId Expressions::rate_through_base(StepId base, StepId exponent, StepId base_rate) {
  if (base_rate == ZERO) return ZERO;
  const StepId at_zero = is_zero(base);
  const StepId elsewhere = subtract(ONE, at_zero);
  const StepId divisor = add(multiply(elsewhere, base), at_zero);
  const StepId raised = power(base, subtract(exponent, at_zero));
  const StepId relative_rate = chain_divide(base_rate, divisor);
  return chain_multiply(exponent, chain_multiply(raised, relative_rate));
}

// The rate of step `id`, from those of its operands.
StepId Expressions::chain_rule(StepId id, StepId left_rate, StepId right_rate) {
  if (left_rate == ZERO && right_rate == ZERO) return ZERO;
  const Step step = steps_[id];
  switch (step.operation) {
    case Operation::add:
      return add(left_rate, right_rate);
    case Operation::subtract:
      return subtract(left_rate, right_rate);
    case Operation::multiply:
    case Operation::chain_multiply: {
      const StepId through_left = chain_multiply(left_rate, step.right);
      const StepId through_right = chain_multiply(step.left, right_rate);
      return add(through_left, through_right);
    }
    case Operation::divide:
    case Operation::chain_divide:
      // With y = u / v, dy = (du - y dv) / v. No v² appears, in this derivative or the next.
      return chain_divide(subtract(left_rate, chain_multiply(id, right_rate)), step.right);
    case Operation::is_zero:
      return ZERO;
    case Operation::power: {
      const StepId through_base = rate_through_base(step.left, step.right, left_rate);
      if (right_rate == ZERO) return through_base;
      const StepId relative_rate = chain_multiply(call("log", step.left), right_rate);
      return add(through_base, chain_multiply(id, relative_rate));
    }
    default:
      return math_functions()[step.index].derivative(*this, step.left, id, left_rate);
  }
}

// Forward accumulation: each step y = g(u, v) gets the steps of its rate, dy = g_u du + g_v dv,
// from the parameters up. Those are steps like any other, so a second call gives second
// derivatives. A rate has the size of y itself, so it is in range while y is.
std::vector<StepId> Expressions::differentiate(std::span<const StepId> results,
                                               std::span<const StepId> rates) {
  const StepId end = size();
  std::vector<char> is_needed(end, 0);
  for (const StepId result : results) is_needed[result] = 1;
  for (StepId id = end - 1; id > ONE; --id) {
    if (is_needed[id] == 0) continue;
    is_needed[steps_[id].left] = 1;
    is_needed[steps_[id].right] = 1;
  }

  std::vector<StepId> rate_of(end, ZERO);
  for (StepId id = ONE + 1; id < end; ++id) {
    if (is_needed[id] == 0) continue;
    const Step step = steps_[id];
    rate_of[id] = step.operation == Operation::parameter
                      ? rates[step.index]
                      : chain_rule(id, rate_of[step.left], rate_of[step.right]);
  }

  std::vector<StepId> derivatives;
  derivatives.reserve(results.size());
  for (const StepId result : results) derivatives.push_back(rate_of[result]);
  return derivatives;
}

// Reverse accumulation: each step y hands ∂f/∂y down to its operands. That takes a few steps for
// each of the formula's, however many parameters there are. But ∂f/∂y has the size of f / y, which
// can leave the range of a double before y does, so small formulas go forwards.
std::vector<StepId> Expressions::gradient(StepId value, StepId scale,
                                          std::span<const std::ptrdiff_t> parameters) {
  std::vector<StepId> slope_in(size(), ZERO);
  slope_in[value] = scale;
  for (StepId id = value; id > ONE; --id) {
    const Step step = steps_[id];
    // The chain rule multiplies a rate by a partial derivative, which serves in either direction.
    if (steps_[step.left].uses_inputs) {
      slope_in[step.left] = add(slope_in[step.left], chain_rule(id, slope_in[id], ZERO));
    }
    if (steps_[step.right].uses_inputs) {
      slope_in[step.right] = add(slope_in[step.right], chain_rule(id, ZERO, slope_in[id]));
    }
  }
  std::vector<StepId> derivatives;
  derivatives.reserve(parameters.size());
  for (const std::ptrdiff_t a : parameters) {
    derivatives.push_back(slope_in[input(Operation::parameter, a)]);
  }
  return derivatives;
}

std::vector<std::ptrdiff_t> Expressions::parameters() const {
  std::vector<std::ptrdiff_t> used;
  for (const Step& step : steps_) {
    if (step.operation == Operation::parameter) used.push_back(step.index);
  }
  std::ranges::sort(used);
  return used;
}

}  // namespace abic::average
