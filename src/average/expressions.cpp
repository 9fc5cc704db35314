#include "abic/average/expressions.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

#include "abic/core/error.h"
#include "abic/core/limits.h"

namespace abic::average {
namespace {

constexpr StepId VACANT = -1;
constexpr StepId ONE = Expressions::ONE;
// Up to here a whole power is a few products, which are faster than pow and as exact.
constexpr double LARGEST_WHOLE_POWER = 64;

StepId square(Expressions& e, StepId u) {
  return e.multiply(u, u);
}

StepId inverse_root(Expressions& e, StepId u) {
  return e.divide(ONE, e.call("sqrt", u));
}

StepId no_slope(Expressions&, StepId, StepId) {
  return Expressions::ZERO;
}

template <int ORDER>
double bessel_k(double u) {
  // The library throws outside this range. Above it the function underflows.
  if (!(u > 0)) return u == 0 ? INFINITY : NAN;
  return u > 750 ? 0 : std::cyl_bessel_k(ORDER, u);
}

using E = Expressions;
constexpr MathFunction FUNCTIONS[] = {
    {"exp", std::exp, [](E&, StepId, StepId y) { return y; }},
    {"log", std::log, [](E& e, StepId u, StepId) { return e.divide(ONE, u); }},
    {"ln", std::log, [](E& e, StepId u, StepId) { return e.divide(ONE, u); }},
    {"log10", std::log10,
     [](E& e, StepId u, StepId) { return e.divide(e.constant(std::numbers::log10e), u); }},
    {"sqrt", std::sqrt, [](E& e, StepId, StepId y) { return e.divide(e.constant(0.5), y); }},
    {"sin", std::sin, [](E& e, StepId u, StepId) { return e.call("cos", u); }},
    {"cos", std::cos, [](E& e, StepId u, StepId) { return e.negate(e.call("sin", u)); }},
    {"tan", std::tan, [](E& e, StepId, StepId y) { return e.add(ONE, square(e, y)); }},
    {"sinh", std::sinh, [](E& e, StepId u, StepId) { return e.call("cosh", u); }},
    {"cosh", std::cosh, [](E& e, StepId u, StepId) { return e.call("sinh", u); }},
    {"tanh", std::tanh, [](E& e, StepId, StepId y) { return e.subtract(ONE, square(e, y)); }},
    {"asin", std::asin,
     [](E& e, StepId u, StepId) { return inverse_root(e, e.subtract(ONE, square(e, u))); }},
    {"acos", std::acos,
     [](E& e, StepId u, StepId) {
       return e.negate(inverse_root(e, e.subtract(ONE, square(e, u))));
     }},
    {"atan", std::atan,
     [](E& e, StepId u, StepId) { return e.divide(ONE, e.add(ONE, square(e, u))); }},
    {"asinh", std::asinh,
     [](E& e, StepId u, StepId) { return inverse_root(e, e.add(square(e, u), ONE)); }},
    {"acosh", std::acosh,
     [](E& e, StepId u, StepId) { return inverse_root(e, e.subtract(square(e, u), ONE)); }},
    {"atanh", std::atanh,
     [](E& e, StepId u, StepId) { return e.divide(ONE, e.subtract(ONE, square(e, u))); }},
    {"erf", std::erf,
     [](E& e, StepId u, StepId) {
       const StepId bell = e.call("exp", e.negate(square(e, u)));
       return e.multiply(e.constant(2 * std::numbers::inv_sqrtpi), bell);
     }},
    {"besselk0", bessel_k<0>,
     [](E& e, StepId u, StepId) { return e.negate(e.call("besselk1", u)); }},
    {"besselk1", bessel_k<1>,
     [](E& e, StepId u, StepId y) {
       const StepId ratio = e.divide(y, u);
       return e.negate(e.add(e.call("besselk0", u), ratio));
     }},
    // With a slope of zero at the kink, a fit that starts there would never leave.
    {"abs", std::fabs,
     [](E& e, StepId u, StepId) {
       const StepId sign = e.call("sign", u);
       return e.add(sign, e.is_zero(u));
     }},
    {"sign", [](double u) { return u > 0   ? 1
                                   : u < 0 ? -1
                                           : u; }, no_slope},
};

bool is_same(const Step& one, const Step& other) {
  return one.operation == other.operation && one.left == other.left && one.right == other.right &&
         one.index == other.index && one.constant == other.constant;
}

std::uint64_t hash_of(const Step& step) {
  auto hash = static_cast<std::uint64_t>(step.operation);
  for (const std::uint64_t word : {static_cast<std::uint64_t>(step.left) << 32 | step.right,
                                   std::bit_cast<std::uint64_t>(step.constant) + step.index}) {
    hash = (hash ^ word ^ word >> 32) * 0x9E3779B97F4A7C15;
    hash ^= hash >> 32;
  }
  return hash;
}

}  // namespace

std::span<const MathFunction> math_functions() {
  return FUNCTIONS;
}

double apply(const Step& step, double left, double right) {
  switch (step.operation) {
    case Operation::add:
      return left + right;
    case Operation::subtract:
      return left - right;
    case Operation::multiply:
      return left * right;
    case Operation::chain:
      return left == 0 || right == 0 ? 0 : left * right;
    case Operation::divide:
      return left / right;
    case Operation::power:
      return std::pow(left, right);
    default:
      return FUNCTIONS[step.index].value(left);
  }
}

Expressions::Expressions() : places_(64, VACANT) {
  steps_.reserve(places_.size() / 2);
  constant(0);
  constant(1);
}

StepId& Expressions::place_of(const Step& step) {
  for (std::uint64_t hash = hash_of(step);; ++hash) {
    StepId& place = places_[hash & (places_.size() - 1)];
    if (place == VACANT || is_same(steps_[place], step)) return place;
  }
}

StepId Expressions::keep(const Step& step) {
  StepId& place = place_of(step);
  if (place != VACANT) return place;
  if (size() == limits::FORMULA_STEPS) {
    throw InputError("the formula and its derivatives take more than the limit of {} steps",
                     limits::FORMULA_STEPS);
  }
  place = size();
  steps_.push_back(step);
  if (2 * steps_.size() > places_.size()) {
    places_.assign(4 * places_.size(), VACANT);
    for (StepId id = 0; id < size(); ++id) place_of(steps_[id]) = id;
  }
  return size() - 1;
}

StepId Expressions::constant(double value) {
  // Adding zero turns -0 into 0.
  return keep({.constant = value + 0.0});
}

StepId Expressions::input(Operation kind, std::size_t index) {
  const auto number = static_cast<std::int32_t>(index);
  return keep({.operation = kind,
               .index = number,
               .last_parameter = kind == Operation::parameter ? number : -1,
               .uses_inputs = kind != Operation::variable,
               .uses_variables = kind == Operation::variable});
}

StepId Expressions::compute(Operation operation, StepId left, StepId right, std::int32_t index) {
  const Step &one = steps_[left], &other = steps_[right];
  const Step step = {.operation = operation,
                     .left = left,
                     .right = right,
                     .index = index,
                     .last_parameter = std::max(one.last_parameter, other.last_parameter),
                     .uses_inputs = one.uses_inputs || other.uses_inputs,
                     .uses_variables = one.uses_variables || other.uses_variables};
  if (is_constant(left) && is_constant(right)) {
    return constant(apply(step, one.constant, other.constant));
  }
  return keep(step);
}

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

StepId Expressions::chain(StepId left, StepId right) {
  if (left > right) std::swap(left, right);
  return left <= ONE ? multiply(left, right) : compute(Operation::chain, left, right);
}

StepId Expressions::divide(StepId left, StepId right) {
  return right == ONE ? left : compute(Operation::divide, left, right);
}

StepId Expressions::whole_power(StepId base, int exponent) {
  if (exponent < 0) return divide(ONE, whole_power(base, -exponent));
  if (exponent == 0) return ONE;
  const StepId even = square(*this, whole_power(base, exponent / 2));
  return exponent % 2 == 0 ? even : multiply(even, base);
}

StepId Expressions::power(StepId base, StepId exponent) {
  const double value = steps_[exponent].constant;
  if (is_constant(exponent) && std::abs(value) <= LARGEST_WHOLE_POWER &&
      value == std::round(value)) {
    return whole_power(base, static_cast<int>(value));
  }
  return compute(Operation::power, base, exponent);
}

StepId Expressions::call(std::string_view function, StepId argument) {
  const auto index = std::ranges::find(FUNCTIONS, function, &MathFunction::name) - FUNCTIONS;
  return compute(function == "exp" ? Operation::exp : Operation::function, argument, ZERO,
                 static_cast<std::int32_t>(index));
}

StepId Expressions::is_zero(StepId value) {
  return subtract(ONE, square(*this, call("sign", value)));
}

StepId Expressions::partial_derivative(StepId id, bool in_left) {
  const Step step = steps_[id];
  switch (step.operation) {
    case Operation::add:
      return ONE;
    case Operation::subtract:
      return in_left ? ONE : constant(-1);
    case Operation::multiply:
    case Operation::chain:
      return in_left ? step.right : step.left;
    case Operation::divide: {
      const StepId inverse = divide(ONE, step.right);
      return in_left ? inverse : negate(chain(id, inverse));
    }
    case Operation::power:
      return in_left ? chain(step.right, power(step.left, subtract(step.right, ONE)))
                     : chain(id, call("log", step.left));
    default:
      return FUNCTIONS[step.index].slope(*this, step.left, id);
  }
}

std::vector<StepId> Expressions::gradient(StepId root, int count, int first) {
  std::vector<StepId> result(count, ZERO);
  if (steps_[root].last_parameter < first) return result;
  std::vector<StepId> adjoints(root + 1, ZERO);
  adjoints[root] = ONE;
  for (StepId id = root; id > ONE; --id) {
    if (adjoints[id] == ZERO) continue;
    const Step step = steps_[id];
    if (step.operation == Operation::parameter) result[step.index] = adjoints[id];
    for (const bool in_left : {true, false}) {
      const StepId operand = in_left ? step.left : step.right;
      if (steps_[operand].last_parameter < first) continue;
      const StepId share = chain(adjoints[id], partial_derivative(id, in_left));
      adjoints[operand] = add(adjoints[operand], share);
    }
  }
  return result;
}

}  // namespace abic::average
