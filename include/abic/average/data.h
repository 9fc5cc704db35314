// The data of an average as a job gives them, and how they become Observations.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "abic/average/observations.h"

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
};

// Series with the same samples in the same order.
struct SampledData {
  std::vector<Series> series;
  // So many consecutive samples are averaged first. Those that fill no last bin are left out.
  Index bin = 1;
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
};

// These throw InputError if the shapes disagree or are above a limit.
void validate(const SampledData& data);
void validate(const MeanData& data);
// For a reader to call before it takes memory for the points.
void require_few_points(const std::string& place, Index points);

// These validate the data first. What the user should know about the samples goes to `notes`.
Observations observations_of(SampledData data, std::vector<std::string>& notes);
Observations observations_of(MeanData data);

}  // namespace abic::average
