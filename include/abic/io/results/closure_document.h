#pragma once

// A closure test's results as columns and as text. docs/averaging.md lists the keys.

#include "abic/average/closure.h"
#include "abic/io/base/document.h"

namespace abic::io {

Document document_of(const average::Closure& closure, const std::vector<average::ClosureRow>& rows);
std::string closure_summary(const View& results);

}  // namespace abic::io
