// The errors of the variables in a table of points.
#pragma once

#include "abic/average/input_spec.h"
#include "abic/io/base/job_value.h"
#include "abic/io/base/table.h"

namespace abic::io {

// Whether `name` is one of the usual names for the errors of `variable`.
bool names_errors_of(const std::string& name, const std::string& variable);

// For a job's table whose keys are variables, which may differ in their letter case alone.
std::optional<JobValue> entry_for(const std::optional<JobValue>& table,
                                  const std::string& variable);
void require_variables(const JobValue& table, const std::vector<std::string>& variables);

// Adds the measurements of the variable in `column`, which has these errors. `shared` is the job's
// word on which points have the same one. A point whose error is zero is exact.
void add_variable_errors(const Table& table, const std::string& variable, Index column,
                         const Vector& sds, const std::optional<JobValue>& shared,
                         std::vector<average::VariableError>& errors,
                         std::vector<std::string>& notes);

}  // namespace abic::io
