#include "abic/nuclear/regroup.h"

#include <algorithm>
#include <cmath>

namespace abic::nuclear {

Regrouping::Regrouping(const Vector& from, const Vector& to)
    : new_groups_(to.size() - 1),
      outside_(Vector::Zero(from.size() - 1)),
      split_(Vector::Zero(from.size() - 1)) {
  // A grid from zero has no width in ln E. Evaluations begin at 1e-5 eV.
  const double lowest = to[0] > 0 ? to[0] : std::min(1e-5, to[1] / 10);
  const auto log_clipped = [&](double energy) {
    return std::log(std::clamp(energy, lowest, to[new_groups_]));
  };
  const Vector old_edges = from.unaryExpr(log_clipped);
  const Vector new_edges = to.unaryExpr(log_clipped);
  Index first = 0;
  for (Index group = 0; group < outside_.size(); ++group) {
    const double low = old_edges[group], high = old_edges[group + 1];
    if (high <= low) {
      outside_[group] = 1;
      continue;
    }
    while (new_edges[first + 1] <= low) ++first;
    double largest = 0;
    for (Index j = first; j < new_groups_ && new_edges[j] < high; ++j) {
      const double overlap = std::min(high, new_edges[j + 1]) - std::max(low, new_edges[j]);
      shares_.push_back({group, j, overlap / (high - low)});
      largest = std::max(largest, shares_.back().weight);
    }
    split_[group] = 1 - largest;
  }
}

Vector Regrouping::apply(const Vector& profile) const {
  Vector result = Vector::Zero(new_groups_);
  for (const Share& share : shares_) result[share.to] += share.weight * profile[share.from];
  return result;
}

}  // namespace abic::nuclear
