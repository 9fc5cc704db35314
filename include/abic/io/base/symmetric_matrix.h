// A symmetric matrix from a table of numbers.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "abic/core/matrix.h"

namespace abic::io {

struct NamedMatrix {
  // One list for rows and columns. It is empty if the table gives no names.
  std::vector<std::string> names;
  Matrix values;
};

NamedMatrix read_symmetric_matrix(const std::filesystem::path& path);

}  // namespace abic::io
