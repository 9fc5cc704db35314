// What `adjust` writes. docs/adjustment.md lists it.
#pragma once

#include <map>
#include <string>

#include "abic/adjust/results.h"
#include "abic/io/base/json.h"

namespace abic::io {

Json adjustment_json(const adjust::Results& results);

// All that the JSON does not hold: the parameters, and M' in factored form.
void write_posterior(const Hdf5Group& file, const adjust::Results& results);

inline const std::vector<std::string> ADJUSTMENT_TABLES = {"models",
                                                           "theta",
                                                           "targets",
                                                           "experiments",
                                                           "similarity",
                                                           "uncertainty_by_nuclide",
                                                           "uncertainty_by_reaction",
                                                           "uncertainty_by_pair",
                                                           "parameters"};

// The CSV text of each of these.
std::map<std::string, std::string> adjustment_tables(const Json& json,
                                                     const covariance::ParameterLabels& labels,
                                                     const adjust::AdjustedParameters& parameters);

}  // namespace abic::io
