// Rows that are taken for another kind of samples than they are give a covariance that is wrong by
// a known power of their number, which shows in the size of χ².
#pragma once

#include "abic/average/results.h"

namespace abic::average {

// Nothing unless χ² is far from its expected size, and near that of such a mistake.
std::optional<std::string> note_on_resampling(const Results& results);

}  // namespace abic::average
