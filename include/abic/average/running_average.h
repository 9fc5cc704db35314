// The weighted average of the candidates' estimates, taken one candidate at a time.
#pragma once

#include <cmath>
#include <span>
#include <vector>

#include "abic/core/matrix.h"

namespace abic::average {

// An average and the parts of its error.
struct Average {
  double mean = 0;
  // The root of the weighted mean of the candidates' variances.
  double statistical = 0;
  // The weighted standard deviation of the candidates' means.
  double systematic = 0;
  // The error to quote, from add_errors(). BPIC has none.
  double error = NAN;

  double total() const { return std::hypot(statistical, systematic); }
};

// A running average keeps no candidate's estimates, so a function on a grid takes the same memory
// for any number of candidates. With p the share of the weight that the earlier candidates have,
// q = 1 - p that of the new one, and δ its value less their mean, the update is
//   mean += q δ,    statistical² = p statistical² + q sd²,    systematic² = p systematic² + p q δ².
// Every term of the errors is positive, so a tiny spread about a large mean does not cancel.
class RunningAverage {
 public:
  explicit RunningAverage(Index estimates) : moments_(estimates) {}

  // Adds a candidate whose weight is in proportion to exp(-score / 2). `estimates` has a mean and
  // a standard deviation for each estimate, in turn.
  void add(double score, std::span<const double> estimates);
  // One average for each estimate. It is NaN where a candidate with weight was not finite.
  std::vector<Average> averages() const;

 private:
  struct Moments {
    double mean = 0;
    double variance_within = 0;
    double variance_between = 0;
    // The lowest scores of the candidates whose mean, or whose standard deviation, was not finite.
    // Whether those have any weight is known only at the end.
    double score_without_mean = INFINITY;
    double score_without_sd = INFINITY;
  };

  // Relative to the heaviest candidate so far.
  double weight_of(double score) const { return std::exp((lowest_score_ - score) / 2); }

  std::vector<Moments> moments_;
  double lowest_score_ = INFINITY;
  double total_weight_ = 0;
};

}  // namespace abic::average
