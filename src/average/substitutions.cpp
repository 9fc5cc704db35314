#include "abic/average/substitutions.h"

#include <algorithm>

namespace abic::average {

Substitutions::Substitutions(const Inputs& inputs, std::span<const PriorBlock> blocks,
                             std::span<const std::string_view> parameters, Index variables,
                             const Vector& means, Vector& widths)
    : centres_(means),
      means_(means),
      sds_(widths),
      shifts_(inputs.shifts),
      first_input_(means.size() - inputs.size()),
      first_loading_(variables + 1) {
  for (const PriorBlock& block : blocks) add_block(block, parameters, widths);
  for (Index i = 0; i < inputs.size(); ++i) {
    means_[first_input_ + i] = inputs.all[i].mean;
    sds_[first_input_ + i] = inputs.all[i].sd;
    std::vector<Term>& terms = terms_[first_input_ + i];
    for (Index j = 0; j <= i; ++j) {
      if (inputs.factor(i, j) != 0) terms.push_back({first_input_ + j, inputs.factor(i, j)});
    }
  }
}

void Substitutions::add_block(const PriorBlock& block, std::span<const std::string_view> parameters,
                              Vector& widths) {
  // A variant may lack some of the block.
  std::vector<Index> members, positions;
  for (Index i = 0; i < std::ssize(block.parameters); ++i) {
    const auto found = std::ranges::find(parameters, block.parameters[i]);
    if (found == parameters.end()) continue;
    members.push_back(i);
    positions.push_back(found - parameters.begin());
  }
  const Matrix factor = semidefinite_factor(block.correlation(members, members));
  for (Index i = 1; i < factor.rows(); ++i) {
    const Index own = positions[i];
    widths[own] *= factor(i, i);
    for (Index j = 0; j <= i; ++j) {
      if (factor(i, j) == 0) continue;
      terms_[own].push_back({positions[j], sds_[own] * factor(i, j) / widths[positions[j]]});
    }
  }
}

StepId Substitutions::parameter(Expressions& expressions, Index position) const {
  const auto found = terms_.find(position);
  if (found == terms_.end()) return expressions.input(Operation::parameter, position);
  StepId sum = expressions.constant(means_[position]);
  for (const auto [other, coefficient] : found->second) {
    const StepId fitted = expressions.input(Operation::parameter, other);
    const StepId offset = expressions.subtract(fitted, expressions.constant(centres_[other]));
    sum = expressions.add(sum, expressions.multiply(expressions.constant(coefficient), offset));
  }
  return sum;
}

StepId Substitutions::variable(Expressions& expressions, Index position) const {
  return shifted(expressions, expressions.input(Operation::variable, position), position);
}

StepId Substitutions::model(Expressions& expressions, StepId function) const {
  return shifted(expressions, function, Shift::OF_VALUE);
}

StepId Substitutions::shifted(Expressions& expressions, StepId step, Index variable) const {
  for (Index row = 0; row < std::ssize(shifts_); ++row) {
    if (shifts_[row].variable != variable) continue;
    const StepId loading = expressions.input(Operation::variable, first_loading_ + row);
    const StepId z = expressions.input(Operation::parameter, first_input_ + shifts_[row].input);
    step = expressions.add(step, expressions.multiply(loading, z));
  }
  return step;
}

Substitutions::Quantities Substitutions::quantities(const Vector& parameters,
                                                    const Matrix& steps) const {
  Quantities result = {parameters, {}, steps};
  for (const auto& [position, terms] : terms_) {
    result.values[position] = means_[position];
    result.steps.col(position).setZero();
    for (const auto [other, coefficient] : terms) {
      result.values[position] += coefficient * (parameters[other] - centres_[other]);
      result.steps.col(position) += coefficient * steps.col(other);
    }
  }
  result.pulls = (result.values - means_).cwiseQuotient(sds_);
  return result;
}

void Substitutions::to_parameters(Vector& start) const {
  for (const auto& [position, terms] : terms_) {
    if (position >= first_input_) break;
    for (const auto [other, coefficient] : terms) {
      if (other != position) start[position] -= coefficient * (start[other] - centres_[other]);
    }
  }
}

}  // namespace abic::average
