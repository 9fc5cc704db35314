// What `adjust` reads besides a study's job, and what it writes. docs/adjustment.md has both.
#pragma once

#include <map>
#include <string>

#include "abic/adjust/propagation.h"
#include "abic/io/base/json.h"
#include "abic/io/jobs/covariance_job.h"

namespace abic::io {

// The job's models, or the default ones if it has none, and the keys of its table [adjust].
adjust::AdjustmentPlan read_adjustment_plan(const CovarianceJob& job,
                                            const std::optional<JobValue>& table,
                                            const covariance::Responses& responses);

struct AdjustmentResults {
  const covariance::Problem& problem;
  const adjust::Propagation& propagation;
  const covariance::Projection& projection;
  const adjust::Adjustment& adjustment;
};

Json adjustment_json(const AdjustmentResults& results);

// Eq. 5 and the diagonal of Eq. 6, for every parameter.
struct AdjustedParameters {
  explicit AdjustedParameters(const AdjustmentResults& results);

  Vector shift;
  Vector prior_sd;
  // NaN where the variance comes out negative.
  Vector sd;
};

// All that the JSON does not hold: the parameters, and M' in factored form.
void write_posterior(const Hdf5Group& file, const AdjustmentResults& results,
                     const AdjustedParameters& parameters);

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
                                                     const AdjustedParameters& parameters);

}  // namespace abic::io
