// Arithmetic as a list of steps, each of which uses earlier ones. Equal steps are kept once, and
// those with a known result, such as u * 0, are never made, so derivatives stay as sparse as they
// are on paper.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory_resource>
#include <span>
#include <string_view>
#include <unordered_set>
#include <vector>

namespace abic::average {

// A step's position in the list.
using StepId = std::int32_t;

enum class Operation : std::uint8_t {
  constant,
  variable,
  parameter,
  // One component of the direction along which a derivative is taken.
  direction,
  add,
  subtract,
  multiply,
  divide,
  // The chain rule's product and quotient, in which a zero factor or numerator gives zero whatever
  // the other operand is. They give the right derivatives of x^a and sqrt(a*x) at x = 0, and of
  // 1/(1 + exp(a)) when the exponential overflows.
  chain_multiply,
  chain_divide,
  // One where the operand is zero, and zero elsewhere.
  is_zero,
  power,
  exp,
  function,
};

struct Step {
  Operation operation = Operation::constant;
  // Whether its result depends on a parameter or a direction, and whether on a variable.
  bool uses_inputs = false;
  bool uses_variables = false;
  // The operands; zero where there is none.
  StepId left = 0;
  StepId right = 0;
  // Which variable, parameter, component of the direction, or function.
  std::int32_t index = 0;
  double constant = 0;

  bool operator==(const Step&) const = default;
};

// A larger number over one that overflowed need not be negligible, so `divide` gives NaN, not zero.
inline constexpr double LARGEST_OVER_INFINITY = 1e154;

// The result of a step that has operands.
double apply(const Step& step, double left, double right);

// Throws InputError beyond limits::FORMULA_STEPS.
void require_few_steps(std::ptrdiff_t steps);

class Expressions {
 public:
  static constexpr StepId ZERO = 0;
  static constexpr StepId ONE = 1;

  Expressions();

  StepId constant(double value);
  // A variable, a parameter or a component of the direction.
  StepId input(Operation kind, std::size_t index);
  StepId add(StepId left, StepId right);
  StepId subtract(StepId left, StepId right);
  StepId negate(StepId value) { return multiply(constant(-1), value); }
  StepId multiply(StepId left, StepId right);
  StepId square(StepId value) { return multiply(value, value); }
  StepId divide(StepId left, StepId right);
  StepId chain_multiply(StepId left, StepId right);
  StepId chain_divide(StepId left, StepId right);
  StepId is_zero(StepId value) { return compute(Operation::is_zero, value, ZERO); }
  StepId power(StepId base, StepId exponent);
  // `function` is the name of one of math_functions().
  StepId call(std::string_view function, StepId argument);

  // The derivatives of `results` along a line on which parameter a changes at the rate `rates[a]`.
  std::vector<StepId> differentiate(std::span<const StepId> results, std::span<const StepId> rates);
  // The derivatives of `value` in each of these parameters, times `scale`.
  std::vector<StepId> gradient(StepId value, StepId scale,
                               std::span<const std::ptrdiff_t> parameters);
  // The parameters that the steps so far use, in rising order.
  std::vector<std::ptrdiff_t> parameters() const;

  const Step& operator[](StepId id) const { return steps_[id]; }
  StepId size() const { return static_cast<StepId>(steps_.size()); }
  std::vector<Step> release() && { return std::move(steps_); }

 private:
  // Lets a set of positions stand for the set of the steps there.
  struct ByStep {
    std::size_t operator()(StepId id) const noexcept;
    bool operator()(StepId one, StepId other) const { return (*steps)[one] == (*steps)[other]; }

    const std::vector<Step>* steps;
  };

  bool is_constant(StepId id) const { return steps_[id].operation == Operation::constant; }
  StepId compute(Operation operation, StepId left, StepId right, std::int32_t index = 0);
  StepId whole_power(StepId base, int exponent);
  StepId chain_rule(StepId id, StepId left_rate, StepId right_rate);
  StepId rate_through_base(StepId base, StepId exponent, StepId base_rate);
  StepId keep(const Step& step);

  std::vector<Step> steps_;
  std::pmr::monotonic_buffer_resource memory_;
  std::pmr::unordered_set<StepId, ByStep, ByStep> distinct_steps_;
};

}  // namespace abic::average
