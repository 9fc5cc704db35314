#include "abic/average/fits.h"

#include <algorithm>
#include <optional>

#include "abic/average/candidate_fitter.h"
#include "abic/core/weights.h"
#include "abic/runner/runner.h"

namespace abic::average {
namespace {

// Each candidate is one of the runner's samples.
class FitExperiment : public runner::Workload {
 public:
  FitExperiment(const Analysis& analysis, const Observations& observations, const Matrix& grid)
      : analysis_(analysis),
        variables_(observations.points.variables),
        candidates_(analysis.candidates()),
        columns_(FitTable::columns_for(std::ssize(analysis.observables) + grid.cols())),
        fitter_(analysis, observations, grid) {}

  const std::vector<Candidate>& candidates() const { return candidates_; }
  std::int64_t block_size() const override { return 32; }
  std::size_t tally_size() const override { return 0; }
  std::size_t record_size() const override { return columns_; }

  void run_block(std::int64_t first, std::int64_t count, std::span<double> /*tally*/,
                 std::span<double> records) override {
    for (Index i = 0; i < count; ++i) {
      const Candidate& candidate = candidates_[first + i];
      if (!compiled_ || candidate.model != last_.model || candidate.variant != last_.variant) {
        compiled_ = CompiledModel::of(analysis_, candidate, variables_);
        last_ = candidate;
      }
      fitter_.fit(candidate, *compiled_, records.subspan(i * columns_, columns_));
    }
  }

 private:
  const Analysis& analysis_;
  const std::vector<std::string>& variables_;
  std::vector<Candidate> candidates_;
  Index columns_;
  CandidateFitter fitter_;
  std::optional<CompiledModel> compiled_;
  Candidate last_;
};

}  // namespace

Vector FitTable::weights(Criterion criterion) const {
  Vector scores(values.rows());
  for (Index row = 0; row < values.rows(); ++row) {
    scores[row] = failure(row) != Failure::none
                      ? INFINITY
                      : values(row, Index{CRITERIA} + criterion) - 2 * std::log(probabilities[row]);
  }
  return model_weights(scores);
}

std::vector<Average> FitTable::averages(const Vector& weights) const {
  std::vector<Average> result((values.cols() - ESTIMATES) / 2);
  const auto for_each_weighted = [&](auto add) {
    for (Index row = 0; row < values.rows(); ++row) {
      if (weights[row] == 0) continue;
      for (Index i = 0; i < std::ssize(result); ++i) {
        add(result[i], weights[row], mean(row, i), sd(row, i));
      }
    }
  };
  for_each_weighted([](Average& sum, double weight, double value, double deviation) {
    sum.mean += weight * value;
    sum.statistical += weight * deviation * deviation;
  });
  // About the mean, since the difference of two large sums would cancel.
  for_each_weighted([](Average& sum, double weight, double value, double) {
    sum.systematic += weight * (value - sum.mean) * (value - sum.mean);
  });
  for (Average& average : result) {
    average.statistical = std::sqrt(average.statistical);
    average.systematic = std::sqrt(average.systematic);
  }
  return result;
}

double penalty(Criterion criterion, Subset subset, double k, double cut, Index samples) {
  const double per_parameter = criterion == BPIC ? 3 : 2;
  const auto n = static_cast<double>(samples);
  const double per_cut_point = subset == Subset::subspace ? 1
                               : criterion == PPIC        ? 1 + n * std::log1p(1 / n)
                                                          : per_parameter;
  return per_parameter * k + per_cut_point * cut;
}

FitTable fit_candidates(const runner::Ranks& ranks, const Analysis& analysis,
                        const Observations& observations, const Matrix& grid) {
  std::optional<FitExperiment> experiment;
  ranks.together([&] { experiment.emplace(analysis, observations, grid); });
  const std::vector<Candidate>& candidates = experiment->candidates();
  const std::vector<double> records =
      runner::collect_records(ranks, *experiment, std::ssize(candidates));
  const auto columns = static_cast<Index>(experiment->record_size());
  return {Matrix::Map(records.data(), std::ssize(records) / columns, columns),
          analysis.probabilities(candidates)};
}

}  // namespace abic::average
