// The synthetic data sets of a closure test.
#pragma once

#include <algorithm>
#include <cstdint>

#include "abic/average/truth.h"

namespace abic::average {

// A closure test, as closure_of() makes it from its spec.
struct Closure {
  Analysis analysis;
  Truth truth;
  // The numbers of samples in a data set's largest ensemble, before binning. Means of an unknown
  // number have zero.
  std::vector<Index> sizes;
  std::uint64_t seed = 1;

  // Whether an average gets the samples of a data set, and not just its means.
  bool has_samples() const {
    return std::ranges::all_of(truth.ensembles, &TrueEnsemble::has_samples);
  }

  template <class Archive>
  void serialize(Archive& archive) {
    archive(analysis, truth, sizes, seed);
  }
};

// Holds one data set at a time. Its smaller sizes have the first random numbers of the largest, as
// when a simulation goes on.
class DataSets {
 public:
  // Throws InputError if the truth is not finite. `closure` must outlive the data sets.
  explicit DataSets(const Closure& closure);

  // The random numbers in a data set.
  Index draws() const;
  // The true values and their true covariance, with the fewest samples. A range that cannot be
  // fitted to those would fail on every data set.
  Observations truth() const;

  void draw(std::int64_t data_set);
  // An ensemble of the data set in hand as this chain, with one sample to a column. Points that a
  // fitted truth lacks, which no candidate keeps, are zero.
  Matrix samples(const Chain& chain, Index ensemble = 0) const;
  // Replaces the observations by those that `average` would make of the data set at this size.
  void observe(Index size, Observations& observations) const;

 private:
  Index largest() const;
  Matrix made_up_noise(std::int64_t data_set) const;

  const Closure& closure_;
  // For each ensemble.
  std::vector<PointGroups> in_use_;
  // The points that are drawn, their true values, and the root of a fitted truth's covariance.
  std::vector<Index> drawn_;
  Vector values_;
  Matrix root_;
  // Independent samples of the noise, one to a column: those that become its autocorrelated share,
  // and those for the rest, if there is any.
  Matrix slow_noise_;
  Matrix fast_noise_;
  // The measured z of the inputs.
  Vector inputs_;
};

}  // namespace abic::average
