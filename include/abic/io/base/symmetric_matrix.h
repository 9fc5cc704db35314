// A symmetric matrix from a table of numbers: a full square, or one triangle with its diagonal.
#pragma once

#include <string>
#include <vector>

#include "abic/io/base/number_table.h"

namespace abic::io {

struct NamedMatrix {
  // One list for rows and columns. It is empty if the table gives no names.
  std::vector<std::string> names;
  Matrix values;
  // The rows whose variance is zero or missing. Their entries are zero.
  Gaps gaps = {};
};

// It gives no gaps. The job's value is as for read_number_table.
NamedMatrix read_symmetric_matrix(const JobValue& value);

// A covariance of quantities that may not all be needed. No variance is negative.
NamedMatrix read_covariance_with_gaps(const JobValue& value);

}  // namespace abic::io
