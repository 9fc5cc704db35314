#pragma once

// What the results of `study` and `closure` have in common. docs/clusters.md lists the keys.

#include <string>

#include "abic/io/base/document.h"
#include "abic/runner/report.h"

namespace abic::io {

// A run's results, between the keys of its report. The file gets only the report's notes, so that
// it is the same however the run went.
Document with_report(Document results, const runner::RunReport& report);

Document document_of(const runner::CostEstimate& estimate);
std::string cost_summary(const runner::CostEstimate& estimate);

}  // namespace abic::io
