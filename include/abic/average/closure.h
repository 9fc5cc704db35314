// The closure test: draw data sets from a known truth, average each, and see how far off it is.
#pragma once

#include "abic/average/averager.h"
#include "abic/average/data_sets.h"
#include "abic/core/moments.h"
#include "abic/runner/workload.h"

namespace abic::average {

// The statistics of the data sets of one size, for one criterion and one observable.
struct ClosureRow {
  Index size = 0;
  Criterion criterion = BAIC;
  Index observable = 0;
  // The average less the truth, and its square.
  Moments error;
  Moments squared_error;
  // The errors that the average states. `stated` is of the one to quote, which BPIC lacks.
  Moments stated;
  Moments total;
  double mean_statistical = 0;
  double mean_systematic = 0;
  // One where the truth lies in the 95% interval of the total error, and of the one to quote.
  Moments covered;
  Moments covered_by_stated;
  // Data sets that gave no average, and fits that got no weight in the others.
  std::int64_t failed = 0;
  std::int64_t failed_fits = 0;

  double rms_error() const { return std::sqrt(squared_error.mean()); }
  double rms_error_se() const { return squared_error.standard_error() / (2 * rms_error()); }
};

// One of the runner's samples is a data set of each size.
class ClosureTest : public runner::Workload {
 public:
  // Throws InputError for what would fail on every data set. `closure` must outlive it.
  explicit ClosureTest(const Closure& closure);

  std::int64_t block_size() const override { return block_size_; }
  void set_block_size(std::int64_t size) override { block_size_ = size; }
  std::size_t tally_size() const override;
  void run_block(std::int64_t first, std::int64_t count, std::span<double> tally,
                 std::span<double> records) override;
  // The largest relative standard error of a row's rms_error.
  double relative_error(const runner::Tally& tally, std::int64_t samples) const override;

  // The rows of the results: by size, then criterion, then observable.
  std::vector<ClosureRow> rows(const runner::Tally& tally, std::int64_t samples) const;

 private:
  void add_averages(std::span<double> tally);

  const Closure& closure_;
  std::vector<Criterion> criteria_;
  DataSets data_sets_;
  std::int64_t block_size_ = 1;
  // The data set in hand, which the averager reads.
  Observations observations_;
  Matrix no_grid_;
  Averager averager_;
};

}  // namespace abic::average
