// An adjustment as its results file has it, and the way from it to the next one. All of it is
// relative to the library with which the sensitivities were calculated.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "abic/covariance/problem.h"
#include "abic/covariance/provenance.h"
#include "abic/nuclear/factors.h"
#include "abic/nuclear/library.h"

namespace abic::nuclear {

struct AdjustedData {
  // The results file, for messages.
  std::string place;
  covariance::ParameterLabels labels;
  covariance::LibraryRecord library;
  // These have an entry for each parameter.
  Vector shift, prior_sd, sd;
  std::vector<std::string> target_names;
  Vector target_sd;
  // g, which older files lack.
  std::optional<Matrix> target_sensitivity;
};

// One row for each parameter, with the shifts of this adjustment and of any earlier ones. A
// parameter whose energies are not known has them all.
std::vector<Factor> factor_rows(const AdjustedData& data);
// The same rows. Throws InputError unless the labels give each its reaction and energies.
Factors factors_of(const AdjustedData& data);
// The members of the library's lumps.
Lumps lumps_of(const covariance::LibraryRecord& record);

// What the library knows of a problem's parameters.
covariance::LibraryRecord record_of(const CovarianceLibrary& library,
                                    const covariance::ParameterLabels& labels);

// Moves the problem's calculated values by the factors of an earlier adjustment, to first order.
// Returns each parameter's shift. Throws InputError if a parameter would need several factors.
Vector start_from(const Factors& factors, covariance::Problem& problem,
                  std::vector<std::string>& notes);

}  // namespace abic::nuclear
