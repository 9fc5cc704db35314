// A closure test as a job states it. docs/averaging.md gives the meaning of each key.
#pragma once

#include <variant>

#include "abic/average/closure.h"
#include "abic/average/input_spec.h"
#include "abic/average/spec.h"

namespace abic::average {

// A truth that the job makes up.
struct MadeUpSpec {
  // The truth without its observables, which a job gives by name and in any order.
  Truth truth;
  std::vector<NamedNumber> true_observables;
  Origin origin = {};
};

// A truth to be fitted to the data of an averaging job.
struct FittedSpec {
  Data data;
  // Without a model's name, the truth is the best of all candidates.
  std::optional<std::string> model = {};
};

struct ClosureSpec {
  AnalysisSpec analysis;
  std::variant<MadeUpSpec, FittedSpec> truth;
  // The numbers of samples in a data set. With data, the default is their own.
  std::optional<std::vector<Index>> sizes;
  std::uint64_t seed = 1;
  Origin origin = {};
  InputSpec inputs = {};
};

// Throws InputError if the truth, the sizes or the analysis make no sense, or are above a limit.
void validate(const ClosureSpec& spec);

// Validates the spec, and gives the test that it states, for which it may have to fit the data.
// What the user should know of those goes to `notes`.
Closure closure_of(ClosureSpec spec, std::vector<std::string>& notes);

}  // namespace abic::average
