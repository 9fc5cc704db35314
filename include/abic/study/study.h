// The Monte Carlo study: draw, fit every model, tally.
#pragma once

#include "abic/covariance/fitter.h"
#include "abic/robust/model.h"
#include "abic/runner/workload.h"
#include "abic/study/sampler.h"
#include "abic/study/setup.h"
#include "abic/study/statistics.h"

namespace abic::study {

class Study : public runner::Workload {
 public:
  // Throws InputError if a model makes no sense for the problem. `setup` must outlive the study.
  explicit Study(const StudySetup& setup);

  // Chooses the optimiser's starts and the histograms' ranges from a fixed pilot.
  void prepare() override;

  std::int64_t block_size() const override { return block_size_; }
  void set_block_size(std::int64_t size) override { block_size_ = size; }
  std::size_t tally_size() const override { return statistics_.tally_size(); }
  // A block's records are the residuals, the true shifts, and then each model's θ, ABIC and errors.
  std::size_t record_size() const override;
  void run_block(std::int64_t first, std::int64_t count, std::span<double> tally,
                 std::span<double> records) override;
  // The largest of any u.
  double relative_error(const runner::Tally& tally, std::int64_t samples) const override;

  std::vector<double> histogram_ranges() const override { return statistics_.ranges(); }
  void set_histogram_ranges(std::span<const double> ranges) override {
    statistics_.set_ranges(ranges);
  }

  // The results that need no samples. Throws InputError for a scan that makes no sense.
  Results exact_results() const;
  // Completes them from the tally of so many samples.
  Results results(Results exact, const runner::Tally& tally, std::int64_t samples) const;

  const StudySetup& setup() const { return setup_; }
  const std::vector<covariance::Model>& models() const { return models_; }

 private:
  // `stream` and the number of the first sample seed the robust model's chains.
  FittedBlock fit(Draws draws, Index samples, const RandomStream& stream, std::int64_t first) const;
  // The rough cost of a sample, in cycles.
  double cost() const;
  std::int64_t choose_block_size() const;

  const StudySetup& setup_;
  std::vector<covariance::Model> models_;
  std::vector<covariance::RowSpec> rows_;
  // The adjustment with the true Vm, whose variance is the reference v.
  covariance::FixedAdjustment ideal_;
  Statistics statistics_;
  covariance::Fitter fitter_;
  Sampler sampler_;
  // For the rows that need them: the robust model, and the filter's adjustment under the stated Vm.
  std::optional<robust::Model> robust_;
  std::optional<covariance::JointFactor> stated_;
  std::int64_t block_size_ = 0;
};

}  // namespace abic::study
