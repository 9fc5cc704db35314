// The jobs of `average` and `closure`. docs/averaging.md lists their keys.
#pragma once

#include "abic/average/closure.h"
#include "abic/io/average_data.h"
#include "abic/runner/runner.h"

namespace abic {

struct AverageJob {
  Analysis analysis;
  Observations observations;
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
  Closure closure;
  RunGoal goal;
  std::string text;
};

ClosureJob read_closure_job(const std::filesystem::path& path);

// Everything that the results depend on, but for the seed, whatever the job's layout.
std::string identity_of(const Closure& closure);

// The keys that both jobs have: model, observables, constants, subset and svd_cut.
Analysis read_analysis(const TomlValue& job, const Points& points);
Subset read_subset(const TomlValue& job);
// The names of the series that the job's models ask for.
std::set<std::string> series_named_in(const TomlValue& job);

}  // namespace abic
