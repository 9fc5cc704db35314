// The data of an average as a job gives them, and how they become Observations.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "abic/average/chain.h"
#include "abic/average/series.h"

namespace abic::average {

// The series of one ensemble have the same samples in the same order.
struct SampledData {
  std::vector<Series> series;
  // So many consecutive samples are averaged first. Those that fill no last bin of their replica
  // are left out.
  Index bin = 1;
  Allowance allowance = Allowance::common;
};

// Points of which only the means and their uncertainties are known.
struct MeanData {
  std::string place;
  Points points;
  Vector mean = {};
  // The standard errors of uncorrelated means. It is empty if `covariance` is not.
  Vector sd = {};
  Matrix covariance = {};
  Gaps gaps = {};
  // The number of samples behind the covariance, or zero if that is not known.
  Index samples = 0;
};

// These throw InputError if the shapes disagree or are above a limit.
void validate(const SampledData& data);
void validate(const MeanData& data);
// For a reader to call before it takes memory for the points.
void require_few_points(const std::string& place, Index points);

struct ChainSamples {
  // One sample to a column. It is empty if only the mean and its covariance are known.
  Matrix samples = {};
  Chain chain = {{1}};
};

// Data of either kind, with their series joined.
struct Data {
  // The ensembles that have samples have only their points and gaps here so far.
  Observations observations;
  // One for each ensemble.
  std::vector<ChainSamples> chains = {{}};

  const Points& points() const { return observations.points; }
  // The samples of an ensemble before binning, or zero if their number is not known.
  Index size_of(Index ensemble) const;
};

// These validate the data first. What the user should know goes to `notes`, here and below.
Data data_of(SampledData data, std::vector<std::string>& notes);
Data data_of(MeanData data);

// Bins the samples, and allows for their autocorrelation at the points that the analysis uses.
Observations observations_of(const Data& data, const Analysis& analysis,
                             std::vector<std::string>& notes);

}  // namespace abic::average
