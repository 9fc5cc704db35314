// The results of earlier averages, from which a second one takes points, constants or priors.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "abic/average/observations.h"

namespace abic::average {

// How one source of noise moves the observables of a result. Two results that share the source have
// the product of their influences as their covariance.
struct Influence {
  // The name of an ensemble, or that of an input with its mean and its error.
  std::string source;
  // One observable to a row. It has a column for each sample of an ensemble, or one for an input.
  Matrix values;

  bool is_of_samples() const { return values.cols() > 1; }
};

// The columns of an ensemble's influence: its samples or bootstrap replicas, or none for means.
Index influence_size(const Ensemble& ensemble);

// For each series a checksum of its means, by which results of the same data know each other.
std::vector<std::string> checksums_of(const Points& points, const Vector& means);

struct FirstResult {
  std::string name;
  std::vector<std::string> observables;
  Vector means;
  Matrix covariance;
  // Or its bootstrap replicas. It is zero if it was fitted to means.
  Index samples = 0;
  // What autocorrelation multiplied the covariance of its samples by.
  double covariance_factor = 1;
  std::vector<std::string> checksums = {};
  // A result that was handed over as JSON has none.
  std::vector<Influence> influences = {};
  // The points of the second job that take a number from it.
  std::set<Index> points = {};
};

// One observable of one result, by their positions.
struct Reference {
  Index result = 0;
  Index observable = 0;

  bool operator==(const Reference&) const = default;
};

struct FirstResults {
  std::vector<FirstResult> all;
  // Whether results of equally many samples are of the same ones, if the job says so.
  std::optional<bool> same_samples;
  std::string place;

  double mean(Reference of) const { return all[of.result].means[of.observable]; }
  double sd(Reference of) const;
  // Throws InputError for a covariance that cannot be known, and notes what it takes for granted.
  Matrix covariance(const std::vector<Reference>& of, std::vector<std::string>& notes) const;
  // The same for the correlation of the results with a job's own samples, which no fit allows for.
  void require_independent_of(const Observations& data, std::vector<std::string>& notes) const;
};

}  // namespace abic::average
