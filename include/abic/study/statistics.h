// From blocks of fits to a tally of plain sums, and from a tally to results.
#pragma once

#include <span>
#include <vector>

#include "abic/covariance/rows.h"
#include "abic/runner/workload.h"
#include "abic/study/results.h"
#include "abic/study/sampler.h"

namespace abic::study {

// One block, fitted.
struct FittedBlock {
  Index samples = 0;
  Draws draws;
  // What the true Vm would have given.
  Matrix ideal_shift;
  covariance::RowFits rows;
};

class Statistics {
 public:
  // Throws InputError if the tally would pass its limit.
  Statistics(const std::vector<covariance::Model>& models,
             const std::vector<covariance::RowSpec>& specs,
             const covariance::FixedAdjustment& ideal);

  // Fits the histograms' ranges to a pilot. They are rounded to powers of two, so that they do
  // not depend on its last bits.
  void choose_ranges(const FittedBlock& pilot);
  // See Workload::histogram_ranges. The errors' come first, by row and target and in units of the
  // target's scale, and then those of each θ.
  std::vector<double> ranges() const;
  // Throws InputError unless they are as many as choose_ranges() made.
  void set_ranges(std::span<const double> ends);

  std::size_t tally_size() const { return tally_size_; }
  void add(const FittedBlock& block, std::span<double> tally) const;

  TallyResults results(const runner::Tally& tally, std::int64_t samples) const;
  StudyHistograms histograms(const runner::Tally& tally) const;

 private:
  // A matrix within a tally.
  struct Slice {
    Index offset = 0, rows = 0, columns = 0;

    Eigen::Map<Matrix> in(std::span<double> tally) const {
      return {tally.data() + offset, rows, columns};
    }
    Eigen::Map<const Matrix> of(const runner::Tally& tally) const {
      return {tally.data() + offset, rows, columns};
    }
  };

  // Errors are summed in units of the target's `scale`.
  struct Target {
    double reference_variance = 0, scale = 1;
    Slice error_sums, covered, histograms;
    // Of the squared errors, and of the squared distances from the ideal shift.
    Slice error_products, miss_products;
    std::vector<HistogramAxis> axes;
  };

  struct Row {
    covariance::RowSpec spec;
    // Only a model's row has θ.
    Index q = 0;
    Slice theta_sums, theta_histograms;
    // In a row that selects, how often it selected each member.
    Slice selections;
    std::vector<HistogramAxis> theta_axes;
  };

  Slice reserve(Index rows, Index columns);
  Index row_of_model(Index model) const;
  void add_target(const FittedBlock& block, Index target, std::span<double> tally) const;
  std::vector<Excess> excesses(const runner::Tally& tally, double samples,
                               const std::vector<RowResults>& rows,
                               const std::vector<Index>& among) const;

  std::vector<Row> rows_;
  std::vector<Target> targets_;
  // ABIC is summed from here, which is about its mean.
  double abic_origin_;
  Slice abic_products_, failed_;
  std::size_t tally_size_ = 0;
};

}  // namespace abic::study
