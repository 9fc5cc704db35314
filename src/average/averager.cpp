#include "abic/average/averager.h"

#include <algorithm>

#include "abic/core/error.h"
#include "abic/core/interruption.h"
#include "abic/core/limits.h"
#include "abic/core/memory.h"
#include "abic/core/progress.h"

namespace abic::average {
namespace {

// A small fit takes 5 to 20 µs, so the runner's few µs for a block are a hundredth of its time.
constexpr Index CANDIDATES_PER_BLOCK = 32;
// On a large grid a block is shorter, so that its rows take no more than 8 MB.
constexpr Index NUMBERS_PER_BLOCK = 1'000'000;

// PPIC is a sum over the samples, so means and a covariance do not give it.
std::vector<Criterion> criteria_for(const Observations& observations) {
  if (observations.samples == 0) return {BAIC, BPIC};
  return {BAIC, BPIC, PPIC};
}

}  // namespace

// Takes the rows of the fits in the candidates' order, which the runner keeps on any number of
// ranks. A row's observables go into the table, and all its estimates into the averages.
class Averager::Collector : public runner::RunListener {
 public:
  explicit Collector(const Averager& averager)
      : row_size_(averager.record_size()),
        criteria_(criteria_for(averager.observations_)),
        stage_({"candidates", averager.candidates()}) {
    const Index observables = std::ssize(averager.analysis_.observables);
    fits_.values.resize(averager.candidates(), FitTable::columns_for(observables));
    fits_.probabilities = averager.analysis_.probabilities(averager.candidates_);
    averages_.assign(criteria_.size(), RunningAverage(observables + averager.grid_.cols()));
  }

  void keep(std::span<const double> rows) override {
    for (std::size_t start = 0; start < rows.size(); start += row_size_, ++filled_) {
      const std::span<const double> row = rows.subspan(start, row_size_);
      std::copy_n(row.begin(), fits_.values.cols(), &fits_.values(filled_, 0));
      for (std::size_t i = 0; i < criteria_.size(); ++i) {
        averages_[i].add(fits_.score(filled_, criteria_[i]), row.subspan(FitTable::ESTIMATES));
      }
    }
  }

  void advanced(const runner::RunState& /*state*/) override { stage_.reach(filled_); }

  AveragedFits finished() && {
    AveragedFits result = {std::move(fits_), {}};
    for (std::size_t i = 0; i < criteria_.size(); ++i) {
      result.criteria.push_back({criteria_[i], averages_[i].averages()});
    }
    return result;
  }

 private:
  std::size_t row_size_;
  std::vector<Criterion> criteria_;
  Stage stage_;
  FitTable fits_;
  Index filled_ = 0;
  // One for each criterion.
  std::vector<RunningAverage> averages_;
};

Averager::Averager(const Analysis& analysis, const Observations& observations, const Matrix& grid)
    : analysis_(analysis),
      observations_(observations),
      grid_(grid),
      candidates_(analysis.candidates()),
      fitter_(analysis, observations, grid) {}

void Averager::prepare_for_many() {
  all_compiled_.assign(analysis_.models.size(), {});
  Index steps = 0;
  for (const Candidate& candidate : candidates_) {
    if (candidate.range != 0) continue;
    steps += all_compiled_[candidate.model].emplace_back(compile(candidate)).formula.steps();
    if (steps > limits::CLOSURE_STEPS) {
      throw InputError::at(analysis_.models[candidate.model].place,
                           "the formulas so far take more than the limit of {} steps",
                           limits::CLOSURE_STEPS);
    }
  }
  for (const Candidate& candidate : candidates_) {
    if (candidate.variant == 0) fitter_.check_range(candidate);
  }
}

AveragedFits Averager::average(const runner::Ranks& ranks) {
  AveragedFits result;
  ranks.together([&] {
    fitter_.forget_data();
    if (!ranks.is_root()) return runner::work_on_blocks(ranks, *this);
    Collector collector(*this);
    runner::RunState state;
    runner::run_blocks(ranks, *this, {candidates()}, state, collector);
    result = std::move(collector).finished();
  });
  return result;
}

AveragedFits Averager::average_alone() {
  fitter_.forget_data();
  Collector collector(*this);
  std::vector<double> row(record_size());
  for (Index candidate = 0; candidate < candidates(); ++candidate) {
    run_block(candidate, 1, {}, row);
    collector.keep(row);
  }
  return std::move(collector).finished();
}

std::int64_t Averager::block_size() const {
  const Index fitting = NUMBERS_PER_BLOCK / static_cast<Index>(record_size());
  return std::clamp<Index>(fitting, 1, CANDIDATES_PER_BLOCK);
}

std::size_t Averager::record_size() const {
  return FitTable::columns_for(std::ssize(analysis_.observables) + grid_.cols());
}

void Averager::run_block(std::int64_t first, std::int64_t count, std::span<double> /*tally*/,
                         std::span<double> records) {
  const std::size_t row_size = record_size();
  for (Index i = 0; i < count; ++i) {
    throw_if_stopped();
    const Candidate& candidate = candidates_[first + i];
    fitter_.fit(candidate, compiled(candidate), records.subspan(i * row_size, row_size));
  }
}

const CompiledModel& Averager::compiled(const Candidate& candidate) {
  if (!all_compiled_.empty()) return all_compiled_[candidate.model][candidate.variant];
  if (!last_compiled_ || candidate.model != last_.model || candidate.variant != last_.variant) {
    last_compiled_ = compile(candidate);
    last_ = candidate;
  }
  return *last_compiled_;
}

CompiledModel Averager::compile(const Candidate& candidate) {
  CompiledModel model = CompiledModel::of(analysis_, candidate, observations_.points.variables);
  const Index steps = model.formula.steps();
  if (steps > most_steps_) {
    // An Evaluator holds a number for each step at each point.
    const Index points = observations_.points.size() + grid_.cols();
    with_place(analysis_.models[candidate.model].place, [&] {
      require_memory(static_cast<double>(sizeof(double) * steps * points),
                     fmt::format("evaluating a formula of {} steps at {} points", steps, points));
    });
    most_steps_ = steps;
  }
  return model;
}

AveragedFits average_finished(FitTable fits, Subset subset) {
  const Index numbers = fits.values.cols() - FitTable::ESTIMATES;
  RunningAverage average(numbers / 2);
  for (Index row = 0; row < fits.size(); ++row) {
    auto values = fits.values.row(row);
    values[FitTable::CRITERIA] = values[FitTable::CHI2] + penalty(BAIC, subset, values[FitTable::K],
                                                                  values[FitTable::CUT], 0);
    average.add(fits.score(row, BAIC), std::span(&values[FitTable::ESTIMATES], numbers));
  }
  return {std::move(fits), {{BAIC, average.averages()}}};
}

}  // namespace abic::average
