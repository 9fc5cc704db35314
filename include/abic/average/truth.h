// What a closure test draws its data sets from: a made-up truth, or one fitted to a job's data.
#pragma once

#include <optional>
#include <string>

#include "abic/average/data.h"
#include "abic/core/origin.h"

namespace abic::average {

// Samples t apart have the correlation share × decay^t. The rest of their noise is independent.
struct TimeCorrelation {
  double decay = 0;
  double share = 1;

  // The one with this integrated time and, as far as that allows, this correlation at lag one.
  static TimeCorrelation like(const Autocorrelation& measured);
  double integrated_time() const { return 0.5 + share * decay / (1 - decay); }

  template <class Archive>
  void serialize(Archive& archive) {
    archive(decay, share);
  }
};

// How a closure test draws the samples of one ensemble.
struct TrueEnsemble {
  PointSpan points = {};
  // A data set's ensembles and replicas are in the proportions of these chains.
  Chain chain = {{1}};
  TimeCorrelation autocorrelation = {};
  // Whether an average gets the samples themselves, and not just their means.
  bool has_samples = true;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(points, chain, autocorrelation, has_samples);
  }
};

// Those of the data, as yet without autocorrelation.
std::vector<TrueEnsemble> ensembles_like(const Data& data);
// The samples of the ensemble that has most.
Index largest_size(const std::vector<TrueEnsemble>& ensembles);

// A candidate as fitted to a job's data, with the noise of those data. The vectors and the matrix
// have only the points `in_use`.
struct FittedTruth {
  Index candidate = 0;
  std::string label;
  std::vector<Index> in_use;
  Vector values;
  Vector data_mean;
  // Of one sample, or of the mean where the number of samples is not known.
  Matrix covariance;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(candidate, label, in_use, values, data_mean, covariance);
  }
};

// Unless the truth is fitted, a sample is formula * (1 + noise * z) + floor * z'. All z and z' are
// standard normal, and only the z are correlated between points, as correlation^|i - j|.
struct Truth {
  Points points;
  FormulaText formula;
  double noise = 0;
  double correlation = 0;
  double floor = 0;
  // The true value of each observable, in the order of the analysis.
  std::vector<double> observables;
  std::vector<TrueEnsemble> ensembles = {{}};
  std::optional<FittedTruth> fitted = {};
  // The true z of each of the analysis's inputs.
  Vector inputs = {};

  // An ensemble's chain in a data set whose largest ensemble has this size.
  Chain chain_at(Index size, Index ensemble) const;
  // The integrated autocorrelation time of the slowest ensemble.
  double integrated_time() const;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(points, formula, noise, correlation, floor, observables, ensembles, fitted, inputs);
  }
};

// The truth that the best candidate of the named model gives, or without a name the best of all.
// Outside the candidate's range the model is known not to hold. The truth there is what the fit
// would give if each such point had a parameter of its own: the data, less the part of their noise
// that the residuals within the range predict.
// Throws InputError as an average would, or for the key "truth" if no such fit succeeds.
Truth fitted_truth(const Analysis& analysis, const Data& data,
                   const std::optional<std::string>& model, const Origin& origin,
                   std::vector<std::string>& notes);

}  // namespace abic::average
