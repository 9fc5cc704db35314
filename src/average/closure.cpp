#include "abic/average/closure.h"

#include <algorithm>

#include "abic/core/error.h"
#include "abic/core/limits.h"
#include "abic/core/weights.h"

namespace abic::average {
namespace {

// A few milliseconds' worth.
constexpr Index FITS_PER_BLOCK = 500;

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
      candidates_(closure.analysis.candidates()),
      true_values_(values_of(closure)),
      fitter_(closure.analysis, observations_, no_grid_) {
  Index steps = 0;
  for (const Candidate& candidate : candidates_) {
    if (candidate.range != 0) continue;
    compiled_.push_back(
        CompiledModel::of(closure.analysis, candidate, closure.truth.points.variables));
    if ((steps += compiled_.back().formula.steps()) > limits::CLOSURE_STEPS) {
      throw InputError::at(closure.analysis.models[candidate.model].place,
                           "the formulas so far take more than the limit of {} steps",
                           limits::CLOSURE_STEPS);
    }
  }
  const Index fits = std::ssize(candidates_) * std::ssize(closure.sizes);
  // Drawing a thousand numbers takes about as long as a fit.
  const Index draws = std::ranges::max(closure.sizes) * true_values_.size() / 1000;
  block_size_ = std::max<Index>(1, FITS_PER_BLOCK / (fits + draws));
  fits_.values.resize(std::ssize(candidates_),
                      FitTable::columns_for(std::ssize(closure.analysis.observables)));
  fits_.probabilities = closure.analysis.probabilities(candidates_);
  observations_.points = closure.truth.points;
  check_ranges();
}

// With the true covariance and the fewest samples.
void ClosureTest::check_ranges() {
  const Truth& truth = closure_.truth;
  const Vector deviations = truth.noise * true_values_;
  observations_.mean = true_values_;
  observations_.samples = std::ranges::min(closure_.sizes);
  observations_.deviations.resize(deviations.size(), 0);
  observations_.covariance =
      Matrix::NullaryExpr(deviations.size(), deviations.size(), [&](Index i, Index j) {
        return deviations[i] * deviations[j] * std::pow(truth.correlation, std::abs(i - j)) +
               (i == j ? truth.floor * truth.floor : 0);
      });
  for (const Candidate& candidate : candidates_) {
    if (candidate.variant == 0) fitter_.check_range(candidate);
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
  const double fresh = std::sqrt(1 - truth.correlation * truth.correlation);
  Matrix values(points, samples);
  Eigen::Array<double, 1, Eigen::Dynamic> z = numbers.row(0);
  for (Index point = 0; point < points; ++point) {
    if (point > 0) z = truth.correlation * z + fresh * numbers.row(point);
    values.row(point) = true_values_[point] * (1 + truth.noise * z);
    if (truth.floor > 0) values.row(point).array() += truth.floor * numbers.row(points + point);
  }
  return values;
}

// Returns whether there is a fit to average.
bool ClosureTest::fit_all() {
  fitter_.forget_data();
  Index variant = -1;
  for (Index i = 0; i < std::ssize(candidates_); ++i) {
    try {
      fitter_.check_range(candidates_[i]);
    } catch (const InputError&) {
      // The true covariance passed, so this data set's is singular by chance.
      return false;
    }
    if (candidates_[i].range == 0) ++variant;
    fitter_.fit(candidates_[i], compiled_[variant],
                std::span(&fits_.values(i, 0), fits_.values.cols()));
  }
  return fits_.failures() < fits_.values.rows();
}

void ClosureTest::add_averages(double* tally) const {
  for (const Criterion criterion : {BAIC, BPIC, PPIC}) {
    const std::vector<Average> averages = fits_.averages(fits_.weights(criterion));
    for (std::size_t i = 0; i < averages.size(); ++i, tally += SUMS) {
      const double error = averages[i].mean - closure_.truth.observables[i];
      const double total = averages[i].total();
      tally[AVERAGES] += 1;
      tally[FAILED_FITS] += static_cast<double>(fits_.failures());
      tally[ERROR] += error;
      tally[ERROR_SQUARED] += error * error;
      tally[ERROR_TO_THE_FOURTH] += (error * error) * (error * error);
      tally[TOTAL] += total;
      tally[TOTAL_SQUARED] += total * total;
      tally[STATISTICAL] += averages[i].statistical;
      tally[SYSTEMATIC] += averages[i].systematic;
      tally[COVERED] += std::abs(error) <= NORMAL_95 * total;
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
      if (fit_all()) add_averages(&tally[i * sums_per_size]);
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
