#include "abic/average/running_average.h"

#include <algorithm>

namespace abic::average {

void RunningAverage::add(double score, std::span<const double> estimates) {
  if (!std::isfinite(score)) return;
  if (score < lowest_score_) {
    total_weight_ *= std::exp((score - lowest_score_) / 2);
    lowest_score_ = score;
    // The earlier candidates have lost all their weight, and their moments may have overflowed.
    if (total_weight_ == 0) std::ranges::fill(moments_, Moments());
  }
  const double weight = weight_of(score);
  if (weight == 0) return;
  const double earlier_share = total_weight_ / (total_weight_ + weight);
  const double own_share = weight / (total_weight_ + weight);
  total_weight_ += weight;

  for (std::size_t i = 0; i < moments_.size(); ++i) {
    Moments& moments = moments_[i];
    double value = estimates[2 * i];
    double sd = estimates[2 * i + 1];
    if (!std::isfinite(value)) {
      moments.score_without_mean = std::min(moments.score_without_mean, score);
      value = 0;
    }
    if (!std::isfinite(sd)) {
      moments.score_without_sd = std::min(moments.score_without_sd, score);
      sd = 0;
    }
    const double step = value - moments.mean;
    // Stepping from the heavier side keeps its digits when the lighter one is far off.
    moments.mean = own_share < 0.5 ? moments.mean + own_share * step : value - earlier_share * step;
    moments.variance_within = earlier_share * moments.variance_within + own_share * sd * sd;
    moments.variance_between =
        earlier_share * moments.variance_between + (earlier_share * step) * (own_share * step);
  }
}

std::vector<Average> RunningAverage::averages() const {
  const auto has_weight = [&](double score) { return score < INFINITY && weight_of(score) > 0; };
  std::vector<Average> result;
  result.reserve(moments_.size());
  for (const Moments& moments : moments_) {
    Average average = {moments.mean, std::sqrt(moments.variance_within),
                       std::sqrt(moments.variance_between)};
    if (total_weight_ == 0 || has_weight(moments.score_without_mean)) {
      average.mean = average.systematic = NAN;
    }
    if (total_weight_ == 0 || has_weight(moments.score_without_sd)) average.statistical = NAN;
    result.push_back(average);
  }
  return result;
}

}  // namespace abic::average
