// The part of an average's document that has a record for each candidate.
#pragma once

#include <memory>
#include <optional>

#include "abic/average/results.h"
#include "abic/io/base/document.h"

namespace abic::io {

// A list of records, one for each position.
using Records = Columns<decltype(positions(0))>;

Records candidates_of(const std::shared_ptr<const average::Results>& results);
// A record for each parameter of each candidate, if abic's own fits have too many names of
// parameters for a column each.
std::optional<Records> parameter_list(const std::shared_ptr<const average::Results>& results);

}  // namespace abic::io
