#pragma once

#include "abic/api/monte_carlo.h"
#include "abic/io/base/job_value.h"
#include "abic/nuclear/prior_review.h"
#include "abic/study/results.h"

namespace abic::api {

struct StudyResult {
  study::Results results;
  FinishedRun run;
  nuclear::PriorReview prior_review;
};

// Measures by Monte Carlo how well each of the job's models adjusts. The root gets the result.
std::optional<StudyResult> study(const io::JobValue& job, const RunOptions& options,
                                 const Context& context = {});
// Makes every check of that call, and writes nothing.
std::optional<runner::CostEstimate> estimate_study(const io::JobValue& job,
                                                   const RunOptions& options,
                                                   const Context& context = {});

io::Document document_of(const StudyResult& result);
// Writes what the output of study() would hold, under the same rules.
void save(const StudyResult& result, const Output& output);

}  // namespace abic::api
