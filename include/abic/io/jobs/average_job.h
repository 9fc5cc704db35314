// The jobs of `average` and `closure`. docs/averaging.md lists their keys.
#pragma once

#include "abic/average/closure.h"
#include "abic/io/jobs/average_data.h"
#include "abic/runner/runner.h"

namespace abic::io {

struct AverageJob {
  average::Analysis analysis;
  average::Observations observations;
  // Where the models' functions are averaged, as Points has its coordinates. Each series has the
  // same number of them, one series after the other.
  Matrix grid;

  // The root alone has these.
  bool names_grid = false;
  // In place of all of the above.
  std::optional<FinishedFits> finished;
  std::string text;
  ReadingLog log;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(analysis, observations, grid);
  }
};

// With `wants_grid`, a job in one variable that names no grid gets one that spans its data.
AverageJob read_average_job(const std::filesystem::path& path, bool wants_grid);

struct ClosureJob {
  average::Closure closure;
  runner::RunGoal goal;
  std::string text;
};

ClosureJob read_closure_job(const std::filesystem::path& path);

// Everything that the results depend on, but for the seed, whatever the job's layout.
std::string identity_of(const average::Closure& closure);

// The keys that both jobs have: model, observables, constants, subset and svd_cut.
average::Analysis read_analysis(const JobValue& job, const average::Points& points);
average::Subset read_subset(const JobValue& job);
// The names of the series that the job's models ask for.
std::set<std::string> series_named_in(const JobValue& job);

}  // namespace abic::io
