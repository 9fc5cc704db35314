#include "abic/average/chain.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace abic::average {
namespace {

// Independent samples are taken for autocorrelated ones less often than this.
constexpr double FALSE_ALARMS = 2e-4;
// The bins of autocorrelated samples are seldom quite independent, and there may be few of them to
// show it, so little evidence will do.
constexpr double FALSE_ALARMS_IN_BINS = 0.05;

// The means of `size` consecutive columns.
Matrix binned(const MatrixView& samples, Index size) {
  Matrix bins = Matrix::Zero(samples.rows(), samples.cols() / size);
  for (Index point = 0; point < bins.rows(); ++point) {
    for (Index i = 0; i < samples.cols(); ++i) bins(point, i / size) += samples(point, i);
  }
  return bins / static_cast<double>(size);
}

// The ensemble's `allowance` becomes that of the slowest point in use.
void widen_each_point(const MatrixView& bins, const std::vector<Index>& replicas,
                      const PointGroups& in_use, Index ensemble, Observations& observations) {
  std::vector<Autocorrelation> found;
  Vector factors(bins.rows());
  for (Index point = 0; point < bins.rows(); ++point) {
    factors[point] = found.emplace_back(autocorrelation_at(bins, replicas, point)).factor;
  }
  observations.widen(ensemble, factors);
  Autocorrelation& slowest = observations.ensembles[ensemble].allowance;
  for (const std::vector<Index>& group : in_use) {
    for (const Index point : group) {
      if (factors[point] > slowest.factor) slowest = found[point];
    }
  }
}

}  // namespace

Index Chain::samples() const {
  return std::accumulate(replicas.begin(), replicas.end(), Index{0});
}

Chain Chain::resized(Index size) const {
  const Index bins = size / bin, total = samples();
  Chain result = *this;
  Index end = 0;
  for (Index& length : result.replicas) {
    const Index first = std::exchange(end, end + length);
    length = bin * (end * bins / total - first * bins / total);
  }
  return result;
}

std::vector<Index> widest_range(const FitModel& model, const Points& points) {
  std::vector<Index> kept;
  for (const Part& part : model.parts) {
    const double x_min = std::ranges::min(model.bounds[part.x_min]);
    const double x_max = std::ranges::max(model.bounds[part.x_max]);
    for (Index point = 0; point < points.size(); ++point) {
      const double x = points.x(point);
      if (points.series_of(point) != part.series || part.drops(point)) continue;
      if (x_min <= x && x <= x_max) kept.push_back(point);
    }
  }
  return kept;
}

PointGroups points_in_use(const Analysis& analysis, const Points& points) {
  std::vector<bool> is_used(points.size());
  for (const FitModel& model : analysis.models) {
    for (const Index point : widest_range(model, points)) is_used[point] = true;
  }
  PointGroups groups(points.series.size());
  for (Index point = 0; point < points.size(); ++point) {
    if (is_used[point]) groups[points.series_of(point)].push_back(point);
  }
  return groups;
}

PointGroups groups_within(const PointGroups& groups, const PointSpan& span) {
  PointGroups within;
  for (const std::vector<Index>& group : groups) {
    if (group.empty() || !span.holds(group.front())) continue;
    for (Index& point : within.emplace_back(group)) point -= span.first;
  }
  return within;
}

ChainFindings observe_chain(const MatrixView& samples, const Chain& chain,
                            const PointGroups& in_use, Index ensemble, Observations& observations) {
  ChainFindings found;
  found.of_samples = significant_autocorrelation(samples, chain.replicas, in_use, FALSE_ALARMS);
  const Matrix means = chain.bin == 1 ? Matrix() : binned(samples, chain.bin);
  const MatrixView bins = chain.bin == 1 ? samples : MatrixView(means);
  observations.set_samples(bins, ensemble);
  std::vector<Index> replicas = chain.replicas;
  for (Index& length : replicas) length /= chain.bin;
  const double false_alarms = found.of_samples ? FALSE_ALARMS_IN_BINS : FALSE_ALARMS;
  found.of_bins = chain.bin == 1
                      ? found.of_samples
                      : significant_autocorrelation(bins, replicas, in_use, false_alarms);
  if (chain.allowance == Allowance::each_point) {
    widen_each_point(bins, replicas, in_use, ensemble, observations);
  } else if (found.of_bins && chain.allowance == Allowance::common) {
    observations.ensembles[ensemble].allowance = *found.of_bins;
    observations.widen(ensemble, found.of_bins->factor);
  }
  return found;
}

}  // namespace abic::average
