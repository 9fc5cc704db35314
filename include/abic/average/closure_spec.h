// A closure test as a job states it. docs/averaging.md gives the meaning of each key.
#pragma once

#include "abic/average/closure.h"
#include "abic/average/spec.h"

namespace abic::average {

struct ClosureSpec {
  AnalysisSpec analysis;
  // The truth without its observables, which a job gives by name and in any order.
  Truth truth;
  std::vector<NamedNumber> true_observables;
  Origin truth_origin;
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
