// Other ways to weigh and to split the same fits, which show what an average depends on.
#pragma once

#include <string>

#include "abic/average/fits.h"
#include "abic/average/running_average.h"

namespace abic::average {

struct EvidenceWeighting {
  Vector weights;
  std::vector<Average> observables;
};

// The evidence is a density in the kept data, so between fits of different points its ratio would
// depend on their units. Each set of points therefore keeps the total of its `weights`, and the
// evidence shares that out among the models fitted to it.
EvidenceWeighting weigh_by_evidence(const Analysis& analysis, const Points& points,
                                    const FitTable& fits, const Vector& weights);

// The candidates that take one alternative of a variation.
struct AlternativeShare {
  std::string term;
  std::string name;
  double weight = 0;
  // Their own average of each observable.
  std::vector<Average> observables;
  // Their weight in each bin of each observable's means, with one observable to a row.
  Matrix histogram;
};

struct VariationSplit {
  // The bins' edges, with one observable to a row.
  Matrix edges;
  // Models that have a term and an alternative of the same names share an entry. Only the first
  // 200 are kept.
  std::vector<AlternativeShare> alternatives;
};

// `averages` are those of the observables under the `weights`.
VariationSplit split_by_variation(const Analysis& analysis, const FitTable& fits,
                                  const Vector& weights, const std::vector<Average>& averages);

}  // namespace abic::average
