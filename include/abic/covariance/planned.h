// A planned experiment has sensitivities and an expected sd, but no measurement yet. Its residual
// is NaN, and it is never fitted.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "abic/covariance/problem.h"

namespace abic::covariance {

// The positions of the planned experiments, rising. A problem with no residual at all has none.
std::vector<Index> planned_experiments(const Responses& responses);
std::vector<std::string> planned_names(const Responses& responses);

// The residual, with zeros for the planned experiments.
Vector known_residual(const Responses& responses);

// Throws InputError unless the residual is NaN for just these, since a NaN is often an accident.
void require_planned(const Responses& responses, const std::vector<std::string>& names);

// A note that names the planned experiments, if there are any.
std::optional<std::string> note_on_planned(const Responses& responses);

}  // namespace abic::covariance
