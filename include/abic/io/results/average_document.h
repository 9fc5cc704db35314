// The results of `average`, laid out as docs/averaging.md describes.
#pragma once

#include <memory>

#include "abic/average/results.h"
#include "abic/io/base/document.h"

namespace abic::io {

// The Document shares the results, from which it makes the candidates' names when they are read.
// `functions` says which forms have the averaged functions, if there is a grid.
Document document_of(const std::shared_ptr<const average::Results>& results, Shown functions);

}  // namespace abic::io
