// Fits every candidate and averages the fits. `average` does it once, and `closure` for each of its
// data sets.
#pragma once

#include <optional>

#include "abic/average/candidate_fitter.h"
#include "abic/average/running_average.h"
#include "abic/runner/runner.h"

namespace abic::average {

// The averages under one criterion: those of the observables, and then those of the function at
// each point of the grid.
struct CriterionAverages {
  Criterion criterion = BAIC;
  std::vector<Average> estimates;
};

struct AveragedFits {
  FitTable fits;
  // One entry for each criterion that the data allow, in the order of Criterion.
  std::vector<CriterionAverages> criteria;

  bool has_average() const { return fits.failures() < fits.size(); }
};

// As a workload, an averager has a sample for each candidate, whose record is the row of its fit.
class Averager : private runner::Workload {
 public:
  // `grid` has coordinates as Points has them, and may be empty. All three must outlive the
  // averager. The observations may change between one average and the next, but not their points.
  Averager(const Analysis& analysis, const Observations& observations, const Matrix& grid);

  Index candidates() const { return std::ssize(candidates_); }

  // For many averages: compiles all formulas now and keeps them, and throws InputError for a range
  // that the present observations cannot fit. After that, InputError from an average means that
  // other observations have a singular covariance.
  void prepare_for_many();

  // Every rank calls this, and it throws on all of them or on none. The root gets the result, with
  // the same bits on any number of ranks.
  AveragedFits average(const runner::Ranks& ranks);
  // The same result from this rank alone, without the runner.
  AveragedFits average_alone();

 private:
  class Collector;

  std::int64_t block_size() const override;
  std::size_t tally_size() const override { return 0; }
  std::size_t record_size() const override;
  void run_block(std::int64_t first, std::int64_t count, std::span<double> tally,
                 std::span<double> records) override;

  const CompiledModel& compiled(const Candidate& candidate);
  CompiledModel compile(const Candidate& candidate);

  const Analysis& analysis_;
  const Observations& observations_;
  const Matrix& grid_;
  std::vector<Candidate> candidates_;
  CandidateFitter fitter_;
  // Every variant of every model, after prepare_for_many().
  std::vector<std::vector<CompiledModel>> all_compiled_;
  // Otherwise just the variant of the last candidate, since a million of them would fill the
  // memory.
  std::optional<CompiledModel> last_compiled_;
  Candidate last_;
  // The longest formula whose memory has been checked.
  Index most_steps_ = 0;
};

// Averages fits that another program made, by BAIC. The table needs no criteria.
AveragedFits average_finished(FitTable fits, Subset subset);

}  // namespace abic::average
