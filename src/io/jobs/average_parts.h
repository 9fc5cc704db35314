#pragma once

#include "abic/average/spec.h"
#include "abic/io/base/job_value.h"

namespace abic::io {

// Appends the parts that a table stands for, from its keys `formula`, `data` and `each`: one at
// least. The table is a part's, or that of a model that has no parts.
void add_parts(const JobValue& table, average::ExpansionBudget& budget,
               std::vector<average::PartSpec>& parts);

}  // namespace abic::io
