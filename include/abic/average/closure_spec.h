// A closure test as a job states it. docs/averaging.md gives the meaning of each key.
#pragma once

#include "abic/average/closure.h"
#include "abic/average/spec.h"

namespace abic::average {

// The job's form of a Truth.
struct TruthSpec {
  Points points;
  FormulaText formula;
  double noise = 0;
  double correlation = 0;
  double floor = 0;
  // The true value of each observable, in any order.
  std::vector<NamedNumber> observables = {};
  Origin origin = {};
};

struct ClosureSpec {
  AnalysisSpec analysis;
  TruthSpec truth;
  // The numbers of samples in a data set.
  std::vector<Index> sizes;
  std::uint64_t seed = 1;
  Origin origin = {};
};

// Throws InputError if the truth, the sizes or the analysis make no sense, or are above a limit.
void validate(const ClosureSpec& spec);

// Validates the spec, and gives the test that it states.
Closure closure_of(const ClosureSpec& spec);

}  // namespace abic::average
