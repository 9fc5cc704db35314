// What a problem's labels say of one parameter.
#pragma once

#include <string>

#include "abic/covariance/problem.h"
#include "abic/nuclear/reaction.h"

namespace abic::nuclear {

// A label that the problem lacks is 0.
int label_at(const std::vector<std::int64_t>& label, Index parameter);
Reaction reaction_at(const covariance::ParameterLabels& labels, Index parameter);

// The parameter's reaction, named as well as the labels allow.
std::string reaction_name_at(const covariance::ParameterLabels& labels, Index parameter);
// The same with its group, if it has one.
std::string parameter_name_at(const covariance::ParameterLabels& labels, Index parameter);

}  // namespace abic::nuclear
