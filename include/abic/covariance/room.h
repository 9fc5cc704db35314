#pragma once

#include <vector>

#include "abic/covariance/model.h"
#include "abic/covariance/problem_checks.h"

namespace abic::covariance {

// Throws InputError if the models pass their limit on a problem of this size, or if this process
// cannot get the memory to fit them. It needs no values, so it is called before any are read.
void require_room(const ProblemSize& size, const std::vector<ModelSpec>& models);

}  // namespace abic::covariance
