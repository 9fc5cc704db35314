// One series of samples, and the steps that make another of it: replicas, folding and formulas.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "abic/average/observations.h"
#include "abic/average/parser.h"

namespace abic::average {

// The samples of one correlator, say.
struct Series {
  std::string name;
  // The file with its tag or dataset, or the array, to begin a message.
  std::string place;
  Vector x;
  // One sample to a row.
  Matrix samples;
  // The columns that hold NaN or infinity.
  Gaps gaps = {};
  // The lengths of the replicas that the samples are made of, or none if they are one chain.
  std::vector<Index> replicas = {};
  // The numbers of the samples' configurations, if the file has them.
  std::vector<Index> configurations = {};
  // Series of different ensembles are independent.
  std::string ensemble = {};
  // The size of its bins, unless that is the job's.
  std::optional<Index> bin = {};
  // What the rows were before restore_samples().
  Resampling given_as = Resampling::none;
  // The number of samples that a bootstrap drew from, or zero if that is not known.
  Index drawn_from = 0;

  std::vector<Index> replica_lengths() const {
    return replicas.empty() ? std::vector{samples.rows()} : replicas;
  }
};

// Throws InputError unless the two have the same samples in the same order, as far as can be seen.
void require_same_samples(const Series& series, const Series& other);

// Turns rows that are jackknife or bootstrap replicas into samples with the same mean, and the same
// covariance of that mean. From a jackknife these are the raw samples again. From a bootstrap they
// only stand in for them.
void restore_samples(Series& series, Resampling given_as);

// Adds the samples of an independent run. Throws InputError unless it has the same points.
void add_replica(Series& series, Series replica);

// Averages x with T - x, and keeps x up to T/2. A negative `period` is -T, for an antiperiodic
// series. A note says if the two halves disagree.
void fold(Series& series, double period, std::vector<std::string>& notes);

// A name in a formula that stands for the mean of a series at some formula in x.
struct SeriesValue {
  std::string name;
  const Series* series = nullptr;
  FormulaText at;
};

// The series that a formula in x and these values gives, at each of their x at which all exist. Its
// mean is the formula of their means, and its samples have the covariance that resampling gives.
Series derived_series(const std::string& name, const FormulaText& formula,
                      const std::vector<SeriesValue>& values, const Constants& constants);

}  // namespace abic::average
