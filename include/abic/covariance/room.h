#pragma once

#include <vector>

#include "abic/covariance/model.h"
#include "abic/covariance/problem_checks.h"

namespace abic::covariance {

// Throws InputError if the models pass their limit on a problem of this size, or if this process
// cannot get the memory to fit them. It needs no values, so it is called before any are read.
// With `is_dense` false it leaves out what only the dense form of the projection needs.
void require_room(const ProblemSize& size, const std::vector<ModelSpec>& models,
                  bool is_dense = true);

}  // namespace abic::covariance
