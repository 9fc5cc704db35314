// Finds the parameters that a model's factors on M name.
#pragma once

#include <vector>

#include "abic/covariance/projection.h"

namespace abic::nuclear {

// Fills `projection.prior_parts`. A name is that of an element, a nuclide, a reaction or a
// parameter, or "all" for every parameter that no other factor has. Throws InputError if a name
// fits nothing, or if two factors of one model share a parameter.
void add_prior_parts(covariance::Projection& projection, const covariance::Problem& problem,
                     const std::vector<covariance::ModelSpec>& models);

}  // namespace abic::nuclear
