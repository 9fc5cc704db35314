// What a criticality analyst asks of a k-eff: its bias, the trend of C/E against c_k, and an upper
// subcritical limit. docs/criticality.md has the formulas.
#pragma once

#include <cmath>
#include <optional>
#include <string>
#include <vector>

#include "abic/adjust/adjustment.h"

namespace abic::adjust {

// A straight line through the C/E of the k-eff experiments in use, against their c_k.
struct Trend {
  Index experiments = 0;
  double largest_ck = std::nan("");
  // The line's C/E at c_k = 1, its slope, and their sds and covariance. These are widened if the
  // scatter about the line is more than Ve + Vm explains. All are NaN where no line can be fitted.
  double value = std::nan(""), sd = std::nan("");
  double slope = std::nan(""), slope_sd = std::nan(""), covariance = std::nan("");
  double chi2 = std::nan("");
};

// One target that is a k-eff. What needs a prediction or a LimitSpec is NaN without one.
struct Criticality {
  std::string target;
  // Calculated less predicted, over calculated. A positive bias is favourable.
  double bias_pcm = std::nan(""), bias_sd_pcm = std::nan("");
  Trend trend = {};
  double confidence = std::nan(""), margin = std::nan("");
  // The number of the bias's sds that the limit allows for.
  double coverage_factor = std::nan("");
  double limit = std::nan("");
  // Of the adopted row, on which the limit rests.
  double p_value = std::nan("");
  // The target's calculated k-eff, and how far it lies below the limit.
  double calculated = std::nan(""), headroom_pcm = std::nan("");
};

// Throws InputError unless the limit makes sense, and a target is a k-eff.
void validate(const LimitSpec& limit, const Origin& origin, const covariance::Responses& responses);

// Those of `used` that a trend is fitted to: the k-effs that have a C/E and a c_k.
std::vector<Index> trend_experiments(const covariance::Responses& responses,
                                     std::vector<Index> used, const Matrix& similarity_ck);

// A problem that does not say what its responses are has k-effs only if a limit is asked of it.
std::vector<Criticality> criticality_of(const covariance::Responses& responses,
                                        const Adjustment& adjustment, const Matrix& similarity_ck,
                                        const std::optional<LimitSpec>& limit);

// What speaks against a limit.
std::vector<std::string> notes_on(const std::vector<Criticality>& targets);

}  // namespace abic::adjust
