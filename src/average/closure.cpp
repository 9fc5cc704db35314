#include "abic/average/closure.h"

#include <algorithm>

#include "abic/average/errors.h"
#include "abic/average/memory_needs.h"
#include "abic/core/error.h"
#include "abic/core/weights.h"

namespace abic::average {
namespace {

// A small fit takes 5 to 20 µs, so a block takes a few milliseconds.
constexpr Index FITS_PER_BLOCK = 500;
// A normal number takes about 10 ns to draw and to use, so this many take as long as a small fit.
constexpr Index DRAWS_PER_FIT = 1000;

// The tally has these sums for each ClosureRow.
enum Sum : Index {
  AVERAGES,
  FAILED_FITS,
  ERROR,
  ERROR_SQUARED,
  ERROR_TO_THE_FOURTH,
  TOTAL,
  TOTAL_SQUARED,
  STATISTICAL,
  SYSTEMATIC,
  COVERED,
  STATED,
  STATED_SQUARED,
  COVERED_BY_STATED,
  SUMS
};

// The closure itself, once its memory is known to suffice.
const Closure& with_room(const Closure& closure) {
  require_memory_for_closure(closure.analysis, closure.truth.points,
                             std::ranges::max(closure.sizes));
  return closure;
}

}  // namespace

ClosureTest::ClosureTest(const Closure& closure)
    : closure_(with_room(closure)),
      criteria_(criteria_for(closure.analysis, closure.has_samples())),
      data_sets_(closure),
      observations_(data_sets_.truth()),
      averager_(closure.analysis, observations_, no_grid_) {
  const Index fits = averager_.candidates() * std::ssize(closure.sizes);
  block_size_ = std::max<Index>(1, FITS_PER_BLOCK / (fits + data_sets_.draws() / DRAWS_PER_FIT));
  averager_.prepare_for_many();
}

std::size_t ClosureTest::tally_size() const {
  return closure_.sizes.size() * criteria_.size() * closure_.truth.observables.size() * SUMS;
}

// Averages the data set in hand, and adds to the sums of its size unless it gives no average.
void ClosureTest::add_averages(std::span<double> tally) {
  AveragedFits averaged;
  try {
    const runner::Ranks& alone = runner::Ranks::alone();
    averaged = averager_.average(alone);
    add_errors(alone, averager_, averaged, CovariancesWanted::none);
  } catch (const InputError&) {
    // The true covariance passed, so this data set's is singular by chance.
    return;
  }
  if (!averaged.has_average()) return;
  const auto failed_fits = static_cast<double>(averaged.fits.failures());
  double* sums = tally.data();
  for (const CriterionAverages& under : averaged.criteria) {
    for (std::size_t i = 0; i < under.estimates.size(); ++i, sums += SUMS) {
      const Average& average = under.estimates[i];
      const double error = average.mean - closure_.truth.observables[i];
      const double total = average.total();
      sums[AVERAGES] += 1;
      sums[FAILED_FITS] += failed_fits;
      sums[ERROR] += error;
      sums[ERROR_SQUARED] += error * error;
      sums[ERROR_TO_THE_FOURTH] += (error * error) * (error * error);
      sums[TOTAL] += total;
      sums[TOTAL_SQUARED] += total * total;
      sums[STATISTICAL] += average.statistical;
      sums[SYSTEMATIC] += average.systematic;
      sums[COVERED] += std::abs(error) <= NORMAL_95 * total ? 1 : 0;
      if (!has_error(under.criterion)) continue;
      sums[STATED] += average.error;
      sums[STATED_SQUARED] += average.error * average.error;
      sums[COVERED_BY_STATED] += std::abs(error) <= NORMAL_95 * average.error ? 1 : 0;
    }
  }
}

void ClosureTest::run_block(std::int64_t first, std::int64_t count, std::span<double> tally,
                            std::span<double> /*records*/) {
  const std::size_t sums_per_size = tally.size() / closure_.sizes.size();
  for (std::int64_t data_set = first; data_set < first + count; ++data_set) {
    data_sets_.draw(data_set);
    for (std::size_t i = 0; i < closure_.sizes.size(); ++i) {
      data_sets_.observe(closure_.sizes[i], observations_);
      add_averages(tally.subspan(i * sums_per_size, sums_per_size));
    }
  }
}

std::vector<ClosureRow> ClosureTest::rows(const runner::Tally& tally, std::int64_t samples) const {
  std::vector<ClosureRow> result;
  const double* sums = tally.data();
  for (const Index size : closure_.sizes) {
    for (const Criterion criterion : criteria_) {
      for (Index i = 0; i < std::ssize(closure_.truth.observables); ++i, sums += SUMS) {
        const double count = sums[AVERAGES];
        const double errors = has_error(criterion) ? count : 0;
        result.push_back(
            {.size = size,
             .criterion = criterion,
             .observable = i,
             .error = {count, sums[ERROR], sums[ERROR_SQUARED]},
             .squared_error = {count, sums[ERROR_SQUARED], sums[ERROR_TO_THE_FOURTH]},
             .stated = {errors, sums[STATED], sums[STATED_SQUARED]},
             .total = {count, sums[TOTAL], sums[TOTAL_SQUARED]},
             .mean_statistical = sums[STATISTICAL] / count,
             .mean_systematic = sums[SYSTEMATIC] / count,
             .covered = {count, sums[COVERED], sums[COVERED]},
             .covered_by_stated = {errors, sums[COVERED_BY_STATED], sums[COVERED_BY_STATED]},
             .failed = samples - std::llround(count),
             .failed_fits = std::llround(sums[FAILED_FITS])});
      }
    }
  }
  return result;
}

double ClosureTest::relative_error(const runner::Tally& tally, std::int64_t samples) const {
  double largest = 0;
  for (const ClosureRow& row : rows(tally, samples)) {
    if (row.squared_error.count < 2) return INFINITY;
    if (row.rms_error() > 0) largest = std::max(largest, row.rms_error_se() / row.rms_error());
  }
  return largest;
}

}  // namespace abic::average
