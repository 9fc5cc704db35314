// The data of an average: points in one or more series, with their mean and its covariance.
#pragma once

#include <limits>
#include <map>
#include <string>
#include <vector>

#include "abic/average/autocorrelation.h"
#include "abic/core/matrix.h"

namespace abic::average {

struct Points {
  // x_min and x_max bound the first variable, which is called x below.
  std::vector<std::string> variables;
  // A series is one correlator, say, with a formula of its own.
  std::vector<std::string> series;
  // One point to a column. The rows are the variables, and then the number of the point's series.
  Matrix coordinates;

  Index size() const { return coordinates.cols(); }
  double x(Index point) const { return coordinates(0, point); }
  Index series_of(Index point) const {
    return static_cast<Index>(coordinates(coordinates.rows() - 1, point));
  }
  // The least and the greatest x of a series.
  std::pair<double, double> extent(Index of_series) const;
  // As in "x = 3", for a message.
  std::string describe(Index point) const;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(variables, series, coordinates);
  }
};

// One series in the variable x.
Points points_at(const Vector& x);

// The points that lack a value, each with a message that says where. No candidate may keep one.
using Gaps = std::map<Index, std::string>;

// What the rows of a file or an array are.
enum class Resampling { none, jackknife, bootstrap };

// The points from `first` up to `end`.
struct PointSpan {
  Index first = 0;
  Index end = std::numeric_limits<Index>::max();

  bool holds(Index point) const { return first <= point && point < end; }

  template <class Archive>
  void serialize(Archive& archive) {
    archive(first, end);
  }
};

// Points that were measured on the same samples. Those of different ensembles are independent.
struct Ensemble {
  // It is empty if the job names none.
  std::string name;
  PointSpan points = {};
  // The number of samples that the covariance was estimated from, or zero if that is not known.
  Index samples = 0;
  // Whether those are known too, and not just their mean and its covariance.
  bool has_samples = false;
  // The rows that the job gave, before binning, and what it says they are.
  Index rows = 0;
  Resampling given_as = Resampling::none;
  // The autocorrelation that is allowed for, which is that of the bins.
  Autocorrelation allowance = {};
  // That of the samples before binning, as observations_of() measures it.
  std::optional<Autocorrelation> autocorrelation = {};
  bool is_autocorrelated = false;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(name, points, samples, has_samples, rows, given_as, allowance, autocorrelation,
            is_autocorrelated);
  }
};

struct Observations {
  Points points;
  Vector mean;
  // The covariance of the mean: for each ensemble S / N, times the factor of its allowance.
  Matrix covariance;
  std::vector<Ensemble> ensembles = {{}};
  // The N of the largest ensemble, or zero unless all have samples.
  Index samples = 0;
  // The samples less their mean, times the root of the factor of the allowance. Column i has sample
  // i of each point's own ensemble, or zero where that has fewer.
  Matrix deviations;
  // The mean and the covariance are NaN there.
  Gaps gaps;
  // The measured z of the analysis's inputs, where a closure test has drawn them. Else all are
  // zero.
  Vector inputs;

  const Ensemble& ensemble_of(Index point) const;
  // Sets an ensemble's mean, covariance and deviations from one sample to a column.
  void set_samples(const MatrixView& values, Index ensemble = 0);
  // Leaves an ensemble its mean and its covariance, as an estimate from so many samples.
  void forget_samples(Index ensemble, Index count);
  // Widens an ensemble's samples until their mean has so many times its covariance. With the factor
  // of their autocorrelation, all criteria and errors then hold as for independent samples.
  void widen(Index ensemble, double factor);
  // The same with a factor for each of its points, which leaves their correlations as they are.
  void widen(Index ensemble, const Vector& factors);
  // Throws InputError if one of these points is a gap.
  void require_values(const std::vector<Index>& kept) const;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(points, mean, covariance, ensembles, samples, deviations, gaps, inputs);
  }
};

}  // namespace abic::average
