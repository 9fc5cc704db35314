// The jobs of `average` and `closure`. docs/averaging.md lists their keys.
#pragma once

#include "abic/average/closure_spec.h"
#include "abic/average/finished_fits.h"
#include "abic/average/grid.h"
#include "abic/io/jobs/average_data.h"
#include "abic/runner/runner.h"

namespace abic::io {

struct AverageJob {
  average::AnalysisSpec analysis;
  average::Data data;
  average::InputSpec inputs;
  std::optional<average::GridSpec> grid;
  // Fits made elsewhere. With them, the job has nothing of the above but the analysis's subset.
  std::optional<average::FinishedFits> finished;
  ReadingLog log;
  // What figures are to call a variable, a series, an observable or the data's "value".
  std::vector<std::pair<std::string, std::string>> labels;
};

// Reads the job's keys and its data. It leaves the specs to be validated where they are used.
AverageJob read_average_job(const JobValue& job);

struct ClosureJob {
  average::ClosureSpec spec;
  runner::RunGoal goal;
  ReadingLog log;
};

ClosureJob read_closure_job(const JobValue& job);

// The keys that both jobs have: model, observables, constants, definitions, subset and svd_cut.
average::AnalysisSpec read_analysis(const JobValue& job);
average::Subset read_subset(const JobValue& job);
average::FormulaText read_formula(const JobValue& value);
std::vector<average::NamedNumber> read_named_numbers(const JobValue& table);

}  // namespace abic::io
