// From measured and calculated values to the residual and its covariances.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "abic/covariance/problem.h"

namespace abic::nuclear {

// One experiment. Its values are in its own units, such as k-eff.
struct Benchmark {
  std::string name;
  // It is empty if experiments have no groups.
  std::string group;
  // Where the user stated it, for messages.
  std::string place;
  std::optional<double> measured, measured_sd, calculated, calculated_sd;
  // In place of `measured` and `calculated`. The standard deviations are then relative.
  std::optional<double> residual;
};

// A symmetric matrix in the order of the benchmarks.
struct StatedMatrix {
  Matrix values;
  // Where the user stated it, for messages.
  std::string place;
};

// How the errors of the measurements, or of the calculations, are related. At most one is given.
struct StatedErrors {
  // In the units of the measured values, squared.
  std::optional<StatedMatrix> covariance;
  // It goes with the benchmarks' standard deviations.
  std::optional<StatedMatrix> correlation;
};

struct BenchmarkSet {
  std::vector<Benchmark> benchmarks;
  // Where the user stated the benchmarks, for messages.
  std::string place;
  StatedErrors experiment, method;
  // Covariances that the problem keeps as they stand, for a job's models.
  std::map<std::string, StatedMatrix> matrices;
};

// Checks all that does not depend on the calculated values, which sensitivity files may yet give.
void validate(const BenchmarkSet& set);

// Whether the set has measurements or uncertainties, and not only names.
bool states_errors(const BenchmarkSet& set);

// The experiments' part of a problem: d = (E − C) / C, and Ve and Vm with entry (i, j) divided by
// C_i C_j. Ve is zero if no errors are stated. The set must be valid or empty. Throws InputError if
// a value is missing.
covariance::Responses responses_of(const BenchmarkSet& set);

}  // namespace abic::nuclear
