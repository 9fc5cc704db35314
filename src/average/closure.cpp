#include "abic/average/closure.h"

#include <algorithm>

#include "abic/average/memory_needs.h"
#include "abic/core/error.h"
#include "abic/core/interruption.h"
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
  SUMS
};

Vector values_of(const Closure& closure) {
  const Truth& truth = closure.truth;
  const Formula formula(truth.formula, {.variables = truth.points.variables,
                                        .constants = &closure.analysis.constants});
  Evaluator evaluator;
  evaluator.bind(formula, truth.points.coordinates);
  Vector values = evaluator.values({}).transpose();
  for (Index point = 0; point < values.size(); ++point) {
    if (std::isfinite(values[point])) continue;
    throw InputError::at(truth.formula.place, "the formula is not finite at {}",
                         truth.points.describe(point));
  }
  return values;
}

}  // namespace

ClosureTest::ClosureTest(const Closure& closure)
    : closure_(closure),
      true_values_(values_of(closure)),
      averager_(closure.analysis, observations_, no_grid_) {
  const Index samples = std::ranges::max(closure.sizes);
  require_memory_for_closure(closure.analysis, closure.truth.points, samples);
  const Index fits = averager_.candidates() * std::ssize(closure.sizes);
  const Index draws = samples * true_values_.size();
  block_size_ = std::max<Index>(1, FITS_PER_BLOCK / (fits + draws / DRAWS_PER_FIT));
  observe_truth();
  averager_.prepare_for_many();
}

// Takes the true values and their true covariance as observations, with the fewest samples. A range
// that cannot be fitted to those would fail on every data set.
void ClosureTest::observe_truth() {
  const Truth& truth = closure_.truth;
  const Vector deviations = truth.noise * true_values_;
  observations_.points = truth.points;
  observations_.mean = true_values_;
  observations_.samples = std::ranges::min(closure_.sizes);
  observations_.deviations.resize(deviations.size(), 0);
  Matrix& covariance = observations_.covariance;
  covariance.resize(deviations.size(), deviations.size());
  for (Index i = 0; i < covariance.rows(); ++i) {
    for (Index j = 0; j < covariance.cols(); ++j) {
      const double correlation = std::pow(truth.correlation, std::abs(i - j));
      covariance(i, j) = deviations[i] * deviations[j] * correlation;
    }
    covariance(i, i) += truth.floor * truth.floor;
  }
}

std::size_t ClosureTest::tally_size() const {
  return closure_.sizes.size() * CRITERION_NAMES.size() * closure_.truth.observables.size() * SUMS;
}

Matrix ClosureTest::draw(std::int64_t data_set) const {
  const Truth& truth = closure_.truth;
  const Index points = true_values_.size(), samples = std::ranges::max(closure_.sizes);
  const Index per_sample = truth.floor > 0 ? 2 * points : points;
  const Vector normals = RandomStream{closure_.seed}.normals(data_set, samples * per_sample);
  const auto numbers = Matrix::Map(normals.data(), samples, per_sample).transpose().array();
  // z is autoregressive along the points, with a variance that stays at one.
  const double fresh = std::sqrt(1 - truth.correlation * truth.correlation);
  Matrix values(points, samples);
  Eigen::Array<double, 1, Eigen::Dynamic> z = numbers.row(0);
  for (Index point = 0; point < points; ++point) {
    throw_if_stopped();
    if (point > 0) z = truth.correlation * z + fresh * numbers.row(point);
    values.row(point) = true_values_[point] * (1 + truth.noise * z);
    if (truth.floor > 0) values.row(point).array() += truth.floor * numbers.row(points + point);
  }
  return values;
}

// Averages the data set in hand, and adds to the sums of its size unless it gives no average.
void ClosureTest::add_averages(std::span<double> tally) {
  AveragedFits averaged;
  try {
    averaged = averager_.average(runner::Ranks::alone());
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
    }
  }
}

void ClosureTest::run_block(std::int64_t first, std::int64_t count, std::span<double> tally,
                            std::span<double> /*records*/) {
  const std::size_t sums_per_size = tally.size() / closure_.sizes.size();
  for (std::int64_t data_set = first; data_set < first + count; ++data_set) {
    const Matrix values = draw(data_set);
    for (std::size_t i = 0; i < closure_.sizes.size(); ++i) {
      observations_.set_samples(values.leftCols(closure_.sizes[i]));
      add_averages(tally.subspan(i * sums_per_size, sums_per_size));
    }
  }
}

std::vector<ClosureRow> ClosureTest::rows(const runner::Tally& tally, std::int64_t samples) const {
  std::vector<ClosureRow> result;
  const double* sums = tally.data();
  for (const Index size : closure_.sizes) {
    for (const Criterion criterion : {BAIC, BPIC, PPIC}) {
      for (Index i = 0; i < std::ssize(closure_.truth.observables); ++i, sums += SUMS) {
        const double count = sums[AVERAGES];
        result.push_back({.size = size,
                          .criterion = criterion,
                          .observable = i,
                          .error = {count, sums[ERROR], sums[ERROR_SQUARED]},
                          .squared_error = {count, sums[ERROR_SQUARED], sums[ERROR_TO_THE_FOURTH]},
                          .total = {count, sums[TOTAL], sums[TOTAL_SQUARED]},
                          .mean_statistical = sums[STATISTICAL] / count,
                          .mean_systematic = sums[SYSTEMATIC] / count,
                          .covered = {count, sums[COVERED], sums[COVERED]},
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
