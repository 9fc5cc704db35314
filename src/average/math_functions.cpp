#include "abic/average/math_functions.h"

#include <cmath>
#include <numbers>

namespace abic::average {
namespace {

constexpr StepId ONE = Expressions::ONE;

// Below this the leading terms of K0 and K1 are exact to rounding; above the other they underflow.
// The standard library throws at both extremes.
constexpr double SMALL_BESSEL_ARGUMENT = 1e-9;
constexpr double LARGE_BESSEL_ARGUMENT = 750;

double bessel_k0(double u) {
  if (u > LARGE_BESSEL_ARGUMENT) return 0;
  if (u > SMALL_BESSEL_ARGUMENT) return std::cyl_bessel_k(0, u);
  return std::numbers::ln2 - std::numbers::egamma - std::log(u);
}

double bessel_k1(double u) {
  if (u > LARGE_BESSEL_ARGUMENT) return 0;
  if (u > SMALL_BESSEL_ARGUMENT) return std::cyl_bessel_k(1, u);
  return u < 0 ? NAN : 1 / std::abs(u);
}

double sign(double u) {
  if (u == 0 || std::isnan(u)) return u;
  return std::copysign(1, u);
}

// 1 - u², in the form that keeps its digits near ±1.
StepId one_less_square(Expressions& e, StepId u) {
  return e.multiply(e.subtract(ONE, u), e.add(ONE, u));
}

// Each rule divides du by a large number where the textbook multiplies it by a small one, and
// squares nothing that may be large, so that dy is in range whenever y and du are.

StepId d_exp(Expressions& e, StepId /*u*/, StepId y, StepId du) {
  return e.chain_multiply(y, du);
}

StepId d_log(Expressions& e, StepId u, StepId /*y*/, StepId du) {
  return e.chain_divide(du, u);
}

StepId d_log10(Expressions& e, StepId u, StepId y, StepId du) {
  return e.multiply(e.constant(std::numbers::log10e), d_log(e, u, y, du));
}

StepId d_sqrt(Expressions& e, StepId /*u*/, StepId y, StepId du) {
  return e.chain_divide(du, e.add(y, y));
}

StepId d_sin(Expressions& e, StepId u, StepId /*y*/, StepId du) {
  return e.chain_multiply(e.call("cos", u), du);
}

StepId d_cos(Expressions& e, StepId u, StepId /*y*/, StepId du) {
  return e.negate(e.chain_multiply(e.call("sin", u), du));
}

StepId d_tan(Expressions& e, StepId /*u*/, StepId y, StepId du) {
  return e.chain_multiply(e.add(ONE, e.square(y)), du);
}

StepId d_sinh(Expressions& e, StepId u, StepId /*y*/, StepId du) {
  return e.chain_multiply(e.call("cosh", u), du);
}

StepId d_cosh(Expressions& e, StepId u, StepId /*y*/, StepId du) {
  return e.chain_multiply(e.call("sinh", u), du);
}

// 1 - y² would cancel.
StepId d_tanh(Expressions& e, StepId u, StepId /*y*/, StepId du) {
  const StepId cosh = e.call("cosh", u);
  return e.chain_divide(e.chain_divide(du, cosh), cosh);
}

StepId d_asin(Expressions& e, StepId u, StepId /*y*/, StepId du) {
  return e.chain_divide(du, e.call("sqrt", one_less_square(e, u)));
}

StepId d_acos(Expressions& e, StepId u, StepId y, StepId du) {
  return e.negate(d_asin(e, u, y, du));
}

// cosh(asinh(u)) is the square root of 1 + u².
StepId d_asinh(Expressions& e, StepId /*u*/, StepId y, StepId du) {
  return e.chain_divide(du, e.call("cosh", y));
}

StepId d_atan(Expressions& e, StepId u, StepId /*y*/, StepId du) {
  const StepId hypotenuse = e.call("cosh", e.call("asinh", u));
  return e.chain_divide(e.chain_divide(du, hypotenuse), hypotenuse);
}

StepId d_acosh(Expressions& e, StepId /*u*/, StepId y, StepId du) {
  return e.chain_divide(du, e.call("sinh", y));
}

StepId d_atanh(Expressions& e, StepId u, StepId /*y*/, StepId du) {
  return e.chain_divide(du, one_less_square(e, u));
}

StepId d_erf(Expressions& e, StepId u, StepId /*y*/, StepId du) {
  const StepId bell = e.call("exp", e.negate(e.square(u)));
  return e.chain_multiply(e.multiply(e.constant(2 * std::numbers::inv_sqrtpi), bell), du);
}

StepId d_bessel_k0(Expressions& e, StepId u, StepId /*y*/, StepId du) {
  return e.negate(e.chain_multiply(e.call("besselk1", u), du));
}

// K1' = -K0 - K1 / u.
StepId d_bessel_k1(Expressions& e, StepId u, StepId y, StepId du) {
  const StepId through_k0 = e.chain_multiply(e.call("besselk0", u), du);
  const StepId through_k1 = e.chain_multiply(y, e.chain_divide(du, u));
  return e.negate(e.add(through_k0, through_k1));
}

// At the kink it takes the derivative from the right. With zero, a fit that starts there would
// never leave.
StepId d_abs(Expressions& e, StepId u, StepId /*y*/, StepId du) {
  const StepId side = e.call("sign", u);
  return e.chain_multiply(e.add(side, e.is_zero(u)), du);
}

StepId d_sign(Expressions& /*e*/, StepId /*u*/, StepId /*y*/, StepId /*du*/) {
  return Expressions::ZERO;
}

constexpr MathFunction FUNCTIONS[] = {
    {"exp", std::exp, d_exp},
    {"log", std::log, d_log},
    {"ln", std::log, d_log},
    {"log10", std::log10, d_log10},
    {"sqrt", std::sqrt, d_sqrt},
    {"sin", std::sin, d_sin},
    {"cos", std::cos, d_cos},
    {"tan", std::tan, d_tan},
    {"sinh", std::sinh, d_sinh},
    {"cosh", std::cosh, d_cosh},
    {"tanh", std::tanh, d_tanh},
    {"asin", std::asin, d_asin},
    {"acos", std::acos, d_acos},
    {"atan", std::atan, d_atan},
    {"asinh", std::asinh, d_asinh},
    {"acosh", std::acosh, d_acosh},
    {"atanh", std::atanh, d_atanh},
    {"erf", std::erf, d_erf},
    {"besselk0", bessel_k0, d_bessel_k0},
    {"besselk1", bessel_k1, d_bessel_k1},
    {"abs", std::fabs, d_abs},
    {"sign", sign, d_sign},
};

}  // namespace

std::span<const MathFunction> math_functions() {
  return FUNCTIONS;
}

}  // namespace abic::average
