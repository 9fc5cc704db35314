// A fit has independent priors. Correlated ones and the inputs enter its formulas as linear
// functions of its parameters, which are made here.
#pragma once

#include <map>
#include <span>
#include <string_view>

#include "abic/average/expressions.h"
#include "abic/average/inputs.h"

namespace abic::average {

class Substitutions {
 public:
  // The quantities that the parameters' names stand for.
  struct Quantities {
    Vector values;
    // (value - stated mean) / stated error.
    Vector pulls;
    // How far some steps move them, with a quantity in each column.
    Matrix steps;
  };

  Substitutions() = default;
  // The last of these parameters are the inputs' z. In a block of correlated priors each parameter
  // is what its quantity would be with the earlier ones at their means, so it keeps its mean and
  // its units, and gets the narrower width that those leave it.
  Substitutions(const Inputs& inputs, std::span<const PriorBlock> blocks,
                std::span<const std::string_view> parameters, Index variables, const Vector& means,
                Vector& widths);

  // The steps for a name in a formula. A shift's loadings are a further variable, after the series.
  StepId parameter(Expressions& expressions, Index position) const;
  StepId variable(Expressions& expressions, Index position) const;
  // Those for the model of the points, if `function` has the steps of its formula.
  StepId model(Expressions& expressions, StepId function) const;

  // At these parameters, which move by the rows of `steps`.
  Quantities quantities(const Vector& parameters, const Matrix& steps) const;
  // Turns the starting values of quantities into those of the parameters. Inputs stay as they are.
  void to_parameters(Vector& start) const;

 private:
  // coefficient × (parameter - its mean).
  struct Term {
    Index parameter;
    double coefficient;
  };

  void add_block(const PriorBlock& block, std::span<const std::string_view> parameters,
                 Vector& widths);
  StepId shifted(Expressions& expressions, StepId step, Index variable) const;

  // The prior means of the parameters, and the stated means and errors of the quantities.
  Vector centres_;
  Vector means_;
  Vector sds_;
  // The quantities that are not just their parameter: each is its mean plus these terms.
  std::map<Index, std::vector<Term>> terms_;
  // These outlive it, as part of the analysis.
  std::span<const Shift> shifts_;
  Index first_input_ = 0;
  Index first_loading_ = 0;
};

}  // namespace abic::average
