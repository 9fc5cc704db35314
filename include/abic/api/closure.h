#pragma once

#include "abic/api/monte_carlo.h"
#include "abic/average/closure.h"
#include "abic/io/base/job_value.h"

namespace abic::api {

struct ClosureResult {
  average::Closure closure;
  std::vector<average::ClosureRow> rows;
  FinishedRun run;
};

// Tests the job's average on many synthetic data sets. The root gets the result.
std::optional<ClosureResult> closure(const io::JobValue& job, const RunOptions& options,
                                     const Context& context = {});
// Makes every check of that call, and writes nothing.
std::optional<runner::CostEstimate> estimate_closure(const io::JobValue& job,
                                                     const RunOptions& options,
                                                     const Context& context = {});

io::Document document_of(const ClosureResult& result);
// Writes what the output of closure() would hold, under the same rules.
void save(const ClosureResult& result, const Output& output);

}  // namespace abic::api
