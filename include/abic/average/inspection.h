// What lets a user look into the fits: their parameters, and the numbers behind the figures.
#pragma once

#include <string>

#include "abic/average/averager.h"

namespace abic::average {

struct FittedParameter {
  // Its position in FittedParameters::names.
  Index name = 0;
  double mean = 0;
  double sd = 0;
  // (mean - prior mean) / prior width, in the logarithm if it is log-normal. NaN if it is flat.
  double pull = 0;
};

// The parameters of the candidates that carry the weight, or in a small job of all that have a fit.
struct FittedParameters {
  std::span<const FittedParameter> of(Index row) const {
    return std::span(values).subspan(starts[row], starts[row + 1] - starts[row]);
  }

  // Those of the heaviest candidates come first.
  std::vector<std::string> names;
  std::vector<FittedParameter> values;
  // Where each candidate's values begin, and then the end of the last.
  std::vector<Index> starts;
};

// The data beside the fits. Each member has an entry for each data point, which is NaN where it has
// no meaning. Averages are under the leading criterion.
struct Comparison {
  // The averaged function.
  std::vector<Average> function;
  // For the heaviest candidate: whether it keeps the point, and (data - fit) / standard error.
  std::vector<bool> is_kept;
  Vector residual;
  // The data, moved along the averaged function to where the grid has the variables that it holds
  // fixed. Empty unless there are several variables, and just one at most varies on the grid.
  Vector shifted;
  // log(y(x) / y(x')) / (x' - x), for the next point x', or the next but one where signs alternate.
  // These are empty unless there is just one variable.
  Vector effective_mass;
  Vector effective_mass_error;
  std::vector<Average> fitted_effective_mass;
};

// Every rank calls these, after Averager::average(). Only the root's `averaged` counts, and it must
// have an average. The root gets the result.
FittedParameters fitted_parameters(const runner::Ranks& ranks, Averager& averager,
                                   const AveragedFits& averaged);
Comparison compare_with_data(const runner::Ranks& ranks, Averager& averager, const FitTable& fits,
                             Criterion leading);

// The candidates that together carry all but a hundredth of the weight, from the heaviest down.
std::vector<Index> heaviest_candidates(const Vector& weights);

}  // namespace abic::average
