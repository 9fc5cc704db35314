#pragma once

#include "abic/io/base/summary.h"

namespace abic::io {

// What the robust model added to an adjustment's uncertainty, and which experiments it doubts.
void add_robust_findings(Summary& summary, const View& findings);

}  // namespace abic::io
