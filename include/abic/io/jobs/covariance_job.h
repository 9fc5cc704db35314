// The job of `study`, which `adjust` takes too.
#pragma once

#include <filesystem>
#include <optional>

#include "abic/adjust/plan.h"
#include "abic/covariance/problem.h"
#include "abic/io/base/job_value.h"
#include "abic/runner/runner.h"
#include "abic/study/design.h"

namespace abic::io {

// The words of a job, each list in the order of its enum.
inline const std::vector<std::string_view> MODEL_KIND_NAMES = {"fixed", "scale", "eigen",
                                                               "diagonal", "components"};
inline const std::vector<std::string_view> OPTIMIZER_NAMES = {"auto", "nlopt"};
inline const std::vector<std::string_view> SAMPLING_NAMES = {"projected", "full"};
inline const std::vector<std::string_view> FILTER_NAMES = {"independent", "diagonal", "iter_diag",
                                                           "delta_chi"};

struct CovarianceJob {
  // A problem file, or "synthetic".
  std::optional<std::filesystem::path> problem;
  std::optional<double> floor;
  runner::RunGoal goal = {10'000};
  // It may have no models.
  study::StudyDesign design;
};

// The table [adjust] is allowed, and left to that command.
CovarianceJob read_covariance_job(const JobValue& file);

// The job's problem, with its floor applied. Throws InputError if the job names none.
covariance::Problem load_problem(const CovarianceJob& job);

// The job's models, and the keys of its table [adjust].
adjust::AdjustmentPlan read_adjustment_plan(const CovarianceJob& job,
                                            const std::optional<JobValue>& table);

}  // namespace abic::io
