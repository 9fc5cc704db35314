// The job of `study`, which `adjust` takes too.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>

#include "abic/adjust/libraries.h"
#include "abic/adjust/plan.h"
#include "abic/covariance/problem.h"
#include "abic/io/base/job_value.h"
#include "abic/io/base/job_words.h"
#include "abic/nuclear/prior_review.h"
#include "abic/runner/runner.h"
#include "abic/study/design.h"

namespace abic::io {

// What a JobValue::Object holds to stand for a problem file.
using SharedProblem = std::shared_ptr<const covariance::Problem>;

struct CovarianceJob {
  // The path of a problem file, "synthetic", a table of arrays, or a SharedProblem.
  std::optional<JobValue> problem;
  // The problems that [adjust] compares with it.
  std::vector<JobValue> compared;
  // The files that the job reads, its own too, by absolute paths. No output may replace one.
  std::vector<std::filesystem::path> inputs;
  nuclear::PriorTreatment treatment;
  runner::RunGoal goal = {10'000};
  // The design may have no models.
  study::StudyDesign design;
};

// The table [adjust] is allowed, and left to read_adjustment_plan().
CovarianceJob read_covariance_job(const JobValue& file);

// The problem as results name it: its path, "synthetic", "arrays" or "imported".
std::string problem_name(const CovarianceJob& job);

// The job's problem, validated, with M as given. Throws InputError if the job names none, or
// before any value is read if there is no room to fit the job's models to it.
// A study always has the dense form of the projection, and so needs more room.
covariance::Problem load_problem(const CovarianceJob& job, bool is_always_dense = true);

// The compared problems, which are loaded in the same way. The job must name its own.
std::vector<adjust::Library> compared_libraries(const CovarianceJob& job);

// The job's models, and the keys of its table [adjust].
adjust::AdjustmentPlan read_adjustment_plan(const CovarianceJob& job,
                                            const std::optional<JobValue>& table);

}  // namespace abic::io
