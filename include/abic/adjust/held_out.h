// Predicts each group of experiments from the others, as a test of the adopted row.
#pragma once

#include <vector>

#include "abic/adjust/adjustment.h"

namespace abic::adjust {

// The positions of each group's experiments. Without groups each experiment is one.
std::vector<std::vector<Index>> members_of_groups(const covariance::Responses& responses);

// The row's θ and weights are fitted again without the group. Where that costs too much, the groups
// are dealt into a few folds, and one fit without a whole fold serves its groups. A term that only
// the group itself has is left out of its prediction.
// `model_rows` are the fits to all in use, and `experiments` counts the unused ones too.
HeldOut held_out(const ModelSpace& space, const covariance::RowSpec& row,
                 const std::vector<AdjustmentRow>& model_rows, covariance::Optimizer optimizer,
                 Index experiments);

}  // namespace abic::adjust
