// The grid: the points at which the models' functions are averaged.
#pragma once

#include "abic/average/spec.h"

namespace abic::average {

struct GridSpec {
  // The values of each variable, in the data's order of the variables. A single value stands for
  // all points.
  std::vector<Vector> axes;
  Origin origin = {};
};

// Throws InputError if the axes disagree, no series is common to all models, or the grid is too
// large for this many candidates.
void validate(const GridSpec& spec, const Analysis& analysis, const Points& points);

// Validates the spec and gives its points, once for each series that every model describes. The
// result has coordinates as Points has them, one series after the other.
Matrix grid_of(const GridSpec& spec, const Analysis& analysis, const Points& points);

// The grid of a job that names none, which spans the data of each such series. It is empty unless
// there is just one variable.
Matrix default_grid(const Analysis& analysis, const Points& points);

}  // namespace abic::average
