#pragma once

#include <string>
#include <vector>

#include "abic/core/matrix.h"

namespace abic::io {

// The lengths of an array's axes, of which the last turns fastest.
using Shape = std::vector<Index>;

// As in "33×14230".
std::string shape_text(const Shape& shape);
// The number of entries in an array of this shape.
Index size_of(const Shape& shape);

}  // namespace abic::io
