// The memory that an average or a closure test will take, checked before the fits start. Both
// functions throw InputError, with the size, if it cannot be had.
#pragma once

#include "abic/average/analysis.h"
#include "abic/average/observations.h"

namespace abic::average {

// `holds_results` is for the root, which also gets every candidate's row.
void require_memory_to_average(const Analysis& analysis, const Observations& observations,
                               const Matrix& grid, bool holds_results);

// `samples` is the size of the largest data set.
void require_memory_for_closure(const Analysis& analysis, const Points& points, Index samples);

}  // namespace abic::average
