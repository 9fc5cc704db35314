// The functions that a formula may call, with their derivatives.
#pragma once

#include "abic/average/expressions.h"

namespace abic::average {

struct MathFunction {
  std::string_view name;
  // It never throws: outside its domain it is NaN.
  double (*value)(double);
  // Makes the steps of dy = f'(u) du, where y = f(u).
  StepId (*derivative)(Expressions&, StepId u, StepId y, StepId du);
};

std::span<const MathFunction> math_functions();

}  // namespace abic::average
