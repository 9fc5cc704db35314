#include "abic/average/data.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "abic/core/error.h"
#include "abic/core/limits.h"
#include "abic/core/memory.h"

namespace abic::average {
namespace {

// A chain that is shorter than this many integrated times may not have shown its slowest mode.
constexpr double FEWEST_TIMES = 50;

std::vector<Index> replicas_of(const Series& series) {
  return series.replicas.empty() ? std::vector{series.samples.rows()} : series.replicas;
}

Chain chain_of(const SampledData& data) {
  Chain chain = {replicas_of(data.series.front()), data.bin, data.allows_for_autocorrelation};
  for (Index& length : chain.replicas) length -= length % data.bin;
  return chain;
}

Points joined_points(const std::vector<Series>& all) {
  Index size = 0;
  for (const Series& series : all) size += series.samples.cols();
  Points points = {{"x"}, {}, Matrix(2, size)};
  Index point = 0;
  for (const Series& series : all) {
    for (Index i = 0; i < series.samples.cols(); ++i, ++point) {
      points.coordinates(0, point) = series.x.size() > 0 ? series.x[i] : static_cast<double>(i);
      points.coordinates(1, point) = static_cast<double>(points.series.size());
    }
    points.series.push_back(series.name);
  }
  return points;
}

std::string note_on(const Autocorrelation& samples, const Autocorrelation& bins,
                    const Chain& chain) {
  const std::string found = fmt::format(
      "Neighbouring samples have a correlation of {:.2f}, and the integrated autocorrelation time "
      "is {:.3g} ± {:.2g}.",
      samples.at_lag_one, samples.integrated_time(), samples.integrated_time_se());
  if (!chain.allows_for_autocorrelation) {
    return fmt::format(
        "{} The job does not allow for it, so the errors should be {:.2g} times as large.", found,
        std::sqrt(bins.factor));
  }
  return fmt::format("{} To allow for it, the covariance of the {} is multiplied by {:.3g}.", found,
                     chain.bin == 1 ? "samples" : "bins", bins.factor);
}

// So that nothing which is drawn or reported takes what is left of such a point for a value.
void blank_gaps(Observations& observations) {
  for (const auto& [point, message] : observations.gaps) {
    observations.mean[point] = NAN;
    observations.covariance.row(point).fill(NAN);
    observations.covariance.col(point).fill(NAN);
  }
}

}  // namespace

void require_few_points(const std::string& place, Index points) {
  if (points <= limits::DATA_POINTS) return;
  throw InputError::at(place, "{} points are above the limit of {}", points, limits::DATA_POINTS);
}

void add_replica(Series& series, Series replica) {
  const Index points = series.samples.cols(), added = replica.samples.rows();
  if (replica.samples.cols() != points) {
    throw InputError::at(replica.place, "has {} points, but the replica in {} has {}",
                         replica.samples.cols(), series.place, points);
  }
  if (replica.x.size() != series.x.size() || replica.x != series.x) {
    throw InputError::at(replica.place, "has other values of x than the replica in {}",
                         series.place);
  }
  const Index entries = (series.samples.rows() + added) * points;
  if (entries > limits::MATRIX_ENTRIES) {
    throw InputError::at(replica.place, "takes the replicas above the limit of {} values",
                         limits::MATRIX_ENTRIES);
  }
  series.replicas = replicas_of(series);
  series.replicas.push_back(added);
  series.samples.conservativeResize(entries / points, points);
  series.samples.bottomRows(added) = replica.samples;
  series.gaps.merge(replica.gaps);
}

void validate(const SampledData& data) {
  if (data.series.empty()) throw InputError("the data have no series");
  if (data.bin < 1) throw InputError("a bin must hold at least one sample");
  const Series& first = data.series.front();
  const Index samples = first.samples.rows();
  if (chain_of(data).samples() / data.bin < 2) {
    throw InputError::at(first.place, "too few samples for a covariance: there are {}{}", samples,
                         data.bin == 1 ? "" : fmt::format(", in bins of {}", data.bin));
  }
  Index points = 0;
  for (const Series& series : data.series) {
    points += series.samples.cols();
    require_few_points(series.place, points);
    if (series.x.size() > 0 && series.x.size() != series.samples.cols()) {
      throw InputError::at(series.place, "has {} points, one to a column, but \"x\" has {} values",
                           series.samples.cols(), series.x.size());
    }
    if (series.samples.rows() != samples) {
      throw InputError::at(series.place,
                           "has {} samples, but {} has {}; series that are fitted together need "
                           "the same samples, in the same order",
                           series.samples.rows(), first.place, samples);
    }
    if (replicas_of(series) != replicas_of(first)) {
      throw InputError::at(series.place,
                           "has replicas of {} samples, but {} has {}; series that are fitted "
                           "together need the same replicas",
                           fmt::join(replicas_of(series), " + "), first.place,
                           fmt::join(replicas_of(first), " + "));
    }
  }
}

void validate(const MeanData& data) {
  const Index points = data.points.size();
  require_few_points(data.place, points);
  if (data.points.variables.empty()) {
    throw InputError::at(data.place, "has no column for a variable");
  }
  const bool has_sd = data.sd.size() == points && data.covariance.size() == 0;
  const bool has_covariance = data.covariance.rows() == points && data.covariance.cols() == points;
  if (data.mean.size() != points || has_sd == has_covariance) {
    throw InputError::at(data.place,
                         "its {} points need as many means, with errors or a covariance", points);
  }
}

Data data_of(SampledData data, std::vector<std::string>& notes) {
  validate(data);
  const Index given = data.series.front().samples.rows();
  const std::vector<Index> lengths = replicas_of(data.series.front());
  Data joined = {.observations = {}, .chain = chain_of(data)};
  joined.observations.points = joined_points(data.series);
  joined.samples.resize(joined.points().size(), joined.chain.samples());
  Index first = 0;
  for (Series& series : data.series) {
    auto rows = joined.samples.middleRows(first, series.samples.cols());
    Index from = 0, to = 0;
    for (std::size_t i = 0; i < lengths.size(); ++i) {
      const Index kept = joined.chain.replicas[i];
      rows.middleCols(to, kept) = series.samples.middleRows(from, kept).transpose();
      from += lengths[i];
      to += kept;
    }
    for (const auto& [column, message] : series.gaps) {
      // A gap may lie in the samples that fill no bin.
      if (!rows.row(column).allFinite()) joined.observations.gaps[first + column] = message;
    }
    first += series.samples.cols();
    series.samples.resize(0, 0);
  }
  if (const Index left = given - joined.samples.cols(); left != 0) {
    notes.push_back(fmt::format("The last {} of {} samples{} fill no bin, and are left out.", left,
                                given, lengths.size() > 1 ? ", counted over the replicas," : ""));
  }
  return joined;
}

Data data_of(MeanData data) {
  validate(data);
  Observations observations;
  observations.points = std::move(data.points);
  observations.mean = std::move(data.mean);
  observations.covariance = std::move(data.covariance);
  if (data.sd.size() > 0) observations.covariance = data.sd.cwiseAbs2().asDiagonal();
  observations.gaps = std::move(data.gaps);
  observations.covariance_samples = data.samples;
  blank_gaps(observations);
  return {std::move(observations)};
}

Observations observations_of(const Data& data, const Analysis& analysis,
                             std::vector<std::string>& notes) {
  Observations observations = data.observations;
  if (!data.has_samples()) return observations;
  const PointGroups in_use = points_in_use(analysis, data.points());
  // The autocorrelation of a series takes three copies of its samples.
  const auto most_points =
      static_cast<double>(std::ranges::max(in_use, {}, std::ranges::size).size());
  require_memory(3 * sizeof(double) * most_points * static_cast<double>(data.samples.cols()),
                 fmt::format("the autocorrelation of {} samples", data.samples.cols()));
  const ChainFindings found = observe_chain(data.samples, data.chain, in_use, observations);
  blank_gaps(observations);

  observations.is_autocorrelated = found.of_samples || found.of_bins;
  const Autocorrelation measured =
      found.of_samples ? *found.of_samples
                       : autocorrelation_of(data.samples, data.chain.replicas, in_use);
  observations.autocorrelation = measured;
  if (found.of_bins) notes.push_back(note_on(measured, *found.of_bins, data.chain));
  const double times = static_cast<double>(data.samples.cols()) / measured.integrated_time();
  if (observations.is_autocorrelated && times < FEWEST_TIMES) {
    notes.push_back(fmt::format(
        "The samples span only {:.0f} autocorrelation times, so that time and the errors may be "
        "too small. Check that the chain is in equilibrium, and that its replicas agree.",
        times));
  }
  return observations;
}

}  // namespace abic::average
