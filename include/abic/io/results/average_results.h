// The results of `closure`, laid out as docs/averaging.md describes.
#pragma once

#include "abic/io/base/json.h"
#include "abic/io/jobs/average_job.h"

namespace abic::io {

Json closure_results(const average::Closure& closure, const std::vector<average::ClosureRow>& rows);

}  // namespace abic::io
