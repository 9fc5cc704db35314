// Fits every candidate and averages the fits. `average` does it once, and `closure` for each of its
// data sets.
#pragma once

#include <functional>

#include "abic/average/running_average.h"
#include "abic/average/search.h"

namespace abic::average {

// The criteria that the data allow. PPIC is a sum over the samples, so means do not give it, and an
// uncorrelated fit has BAIC alone.
std::vector<Criterion> criteria_for(const Analysis& analysis, bool has_samples);
// The one to quote.
Criterion leading_criterion(const Analysis& analysis, const Observations& observations);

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
  // By the rows of their candidates.
  std::map<Index, Rival> rivals = {};

  bool has_average() const { return fits.failures() < fits.size(); }
};

// An averager first searches for the candidates' minima. What only those with weight need, such as
// the function on a grid, comes from visits to their minima afterwards.
class Averager {
 public:
  using Describe = std::function<void(const Minimum& minimum, std::span<double> record)>;
  using Take = std::function<void(Index row, std::span<const double> record)>;

  // `grid` has coordinates as Points has them, and may be empty. All three must outlive the
  // averager. The observations may change between one average and the next, but not their points.
  Averager(const Analysis& analysis, const Observations& observations, const Matrix& grid);

  const Analysis& analysis() const { return fitter_.analysis(); }
  const Observations& observations() const { return observations_; }
  const Matrix& grid() const { return grid_; }
  Index candidates() const { return std::ssize(fitter_.candidates()); }
  const Candidate& candidate(Index row) const { return fitter_.candidates()[row]; }

  // For many averages: compiles all formulas now and keeps them, and throws InputError for a range
  // that the present observations cannot fit. After that, InputError from an average means that
  // other observations have a singular covariance.
  void prepare_for_many() { fitter_.prepare_for_many(); }

  // Every rank calls the functions below, and they throw on all of them or on none.

  // The root gets the result, with the same bits on any number of ranks.
  AveragedFits average(const runner::Ranks& ranks);
  // Goes back to the last average's minima of the root's `rows`, none of which may have failed.
  // `describe` fills a record for each on some rank, and `take` gets them on the root, in order.
  // Rising rows are quickest.
  void revisit(const runner::Ranks& ranks, std::vector<Index> rows, std::size_t record_size,
               const Describe& describe, const Take& take);

 private:
  void average_on_grid(const runner::Ranks& ranks, AveragedFits& averaged);

  const Observations& observations_;
  const Matrix& grid_;
  CandidateFitter fitter_;
  Minima minima_;
};

// Averages fits that another program made, by BAIC. The table needs no criteria.
AveragedFits average_finished(FitTable fits, Subset subset);

}  // namespace abic::average
