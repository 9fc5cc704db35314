// How the samples of a Markov chain become Observations: bins, and the allowance for
// autocorrelation. `average` does it once, and `closure` for each of its data sets.
#pragma once

#include "abic/average/analysis.h"
#include "abic/average/observations.h"

namespace abic::average {

// How the covariance allows for autocorrelation: not at all, by one factor where it is significant,
// or by a factor for each point.
enum class Allowance { none, common, each_point };

struct Chain {
  // The lengths of the replicas, which are independent runs. Each is a multiple of `bin`.
  std::vector<Index> replicas;
  // So many consecutive samples are averaged first.
  Index bin = 1;
  Allowance allowance = Allowance::common;

  Index samples() const;
  // The chain of this many samples, with replicas in the same proportions, less the samples that
  // then fill no bin.
  Chain resized(Index size) const;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(replicas, bin, allowance);
  }
};

// The points that the widest of a model's ranges keeps.
std::vector<Index> widest_range(const FitModel& model, const Points& points);
// The points that any candidate keeps, by series.
PointGroups points_in_use(const Analysis& analysis, const Points& points);
// The groups within a span, with their points counted from its first.
PointGroups groups_within(const PointGroups& groups, const PointSpan& span);

// The significant autocorrelation of a chain's samples, and what is left of it between the bins.
struct ChainFindings {
  std::optional<Autocorrelation> of_samples;
  std::optional<Autocorrelation> of_bins;
};

// Gives one ensemble of the observations the chain's bins as its samples. `samples` has one sample
// to a column. Only its rows `in_use` are examined for autocorrelation.
ChainFindings observe_chain(const MatrixView& samples, const Chain& chain,
                            const PointGroups& in_use, Index ensemble, Observations& observations);

}  // namespace abic::average
