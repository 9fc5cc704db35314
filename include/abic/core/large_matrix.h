#pragma once

#include "abic/core/matrix.h"

namespace abic {

// A matrix with no values yet, on huge pages where the system gives them on request. With small
// pages, the faults of filling G and G M take a fifth of a large adjustment's time.
Matrix large_matrix(Index rows, Index columns);

}  // namespace abic
