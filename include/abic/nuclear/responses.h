// What an import records of the targets, and of the kind of each response.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "abic/nuclear/import.h"

namespace abic::nuclear {

// "k-eff", "reactivity" or "ratio", from a response's name, which may be empty, and its value.
std::string kind_of_response(const std::string& name, std::optional<double> value);

// Sets the targets' names, values, groups and method sds. The experiments' groups must be set.
// Throws InputError if an sd is stated without a value to make it relative.
void describe_targets(const std::vector<TargetSpec>& targets, covariance::Responses& responses);

}  // namespace abic::nuclear
