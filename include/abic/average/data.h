// The data of an average as a job gives them, and how they become Observations.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "abic/average/chain.h"

namespace abic::average {

// The samples of one correlator, say.
struct Series {
  std::string name;
  // The file with its tag or dataset, or the array, to begin a message.
  std::string place;
  // Without values, x counts from 0.
  Vector x;
  // One sample to a row.
  Matrix samples;
  // The columns that hold NaN or infinity.
  Gaps gaps = {};
  // The lengths of the replicas that the samples are made of, or none if they are one chain.
  std::vector<Index> replicas = {};
};

// Adds the samples of an independent run. Throws InputError unless it has the same points.
void add_replica(Series& series, Series replica);

// Series with the same samples in the same order.
struct SampledData {
  std::vector<Series> series;
  // So many consecutive samples are averaged first. Those that fill no last bin of their replica
  // are left out.
  Index bin = 1;
  bool allows_for_autocorrelation = true;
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

// Data of either kind, with their series joined.
struct Data {
  // With samples, these have only their points and gaps so far.
  Observations observations;
  // One sample to a column. It is empty for means.
  Matrix samples = {};
  Chain chain = {};

  const Points& points() const { return observations.points; }
  bool has_samples() const { return samples.size() > 0; }
};

// These validate the data first. What the user should know goes to `notes`, here and below.
Data data_of(SampledData data, std::vector<std::string>& notes);
Data data_of(MeanData data);

// Bins the samples, and allows for their autocorrelation at the points that the analysis uses.
Observations observations_of(const Data& data, const Analysis& analysis,
                             std::vector<std::string>& notes);

}  // namespace abic::average
