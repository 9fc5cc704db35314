// Arithmetic as a list of steps, each of which uses earlier ones. Equal steps are kept once, and
// those with a known result, such as u * 0, are never made, so derivatives stay as sparse as they
// are on paper.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

namespace abic::average {

// A position in the list.
using StepId = std::int32_t;

enum class Operation : std::uint8_t {
  constant,
  variable,
  parameter,
  // An input that is not differentiated.
  coefficient,
  add,
  subtract,
  multiply,
  // The chain rule's product, in which zero times anything is zero. It gives the right derivatives
  // of x^a and sqrt(a*x) at x = 0, and of 1/(1 + exp(a)) when the exponential overflows.
  chain,
  divide,
  power,
  exp,
  function,
};

class Expressions;

struct MathFunction {
  std::string_view name;
  double (*value)(double);
  // Its derivative at u, where its value is y.
  StepId (*slope)(Expressions&, StepId u, StepId y);
};

// Those that a formula may call.
std::span<const MathFunction> math_functions();

struct Step {
  Operation operation = Operation::constant;
  // The operands; zero where there is none.
  StepId left = 0;
  StepId right = 0;
  // Which variable, parameter, coefficient or function.
  std::int32_t index = 0;
  double constant = 0;

  // The highest parameter that it depends on, or -1.
  std::int32_t last_parameter = -1;
  bool uses_inputs = false;
  bool uses_variables = false;
};

// The result of a step that is not an input.
double apply(const Step& step, double left, double right);

class Expressions {
 public:
  static constexpr StepId ZERO = 0;
  static constexpr StepId ONE = 1;

  Expressions();

  StepId constant(double value);
  // A variable, a parameter or a coefficient.
  StepId input(Operation kind, std::size_t index);
  StepId add(StepId left, StepId right);
  StepId subtract(StepId left, StepId right);
  StepId negate(StepId value) { return multiply(constant(-1), value); }
  StepId multiply(StepId left, StepId right);
  StepId chain(StepId left, StepId right);
  StepId divide(StepId left, StepId right);
  StepId power(StepId base, StepId exponent);
  StepId call(std::string_view function, StepId argument);
  // One where `value` is zero, and zero elsewhere.
  StepId is_zero(StepId value);

  // The derivatives of `root` in `count` parameters, by reverse accumulation, which takes a few
  // steps for each of the root's own. Those before `first` are left as ZERO.
  std::vector<StepId> gradient(StepId root, int count, int first = 0);

  StepId size() const { return static_cast<StepId>(steps_.size()); }
  std::vector<Step> release() && { return std::move(steps_); }

 private:
  bool is_constant(StepId id) const { return steps_[id].operation == Operation::constant; }
  StepId compute(Operation operation, StepId left, StepId right, std::int32_t index = 0);
  StepId whole_power(StepId base, int exponent);
  StepId partial_derivative(StepId id, bool in_left);
  StepId keep(const Step& step);
  StepId& place_of(const Step& step);

  std::vector<Step> steps_;
  // An open hash table of the steps.
  std::vector<StepId> places_;
};

}  // namespace abic::average
