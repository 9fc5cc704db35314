#include "abic/average/data.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <span>
#include <utility>

#include "abic/core/error.h"
#include "abic/core/limits.h"
#include "abic/core/memory.h"

namespace abic::average {
namespace {

// A chain that is shorter than this many integrated times may not have shown its slowest mode.
constexpr double FEWEST_TIMES = 50;

Chain chain_of(const Series& series, const SampledData& data) {
  Chain chain = {series.replica_lengths(), series.bin.value_or(data.bin), data.allowance};
  for (Index& length : chain.replicas) length -= length % chain.bin;
  return chain;
}

const Series& first_of_ensemble(const Series& series, const SampledData& data) {
  return *std::ranges::find(data.series, series.ensemble, &Series::ensemble);
}

// The series, with those of each ensemble side by side.
std::vector<Series> by_ensemble(std::vector<Series> all) {
  for (auto next = all.begin(); next != all.end();) {
    const std::string name = next->ensemble;
    next = std::stable_partition(next, all.end(),
                                 [&](const Series& series) { return series.ensemble == name; });
  }
  return all;
}

std::string note_of(const Ensemble& ensemble, const std::string& note) {
  return ensemble.name.empty() ? note : fmt::format("Ensemble \"{}\": {}", ensemble.name, note);
}

Points joined_points(const std::vector<Series>& all) {
  Index size = 0;
  for (const Series& series : all) size += series.samples.cols();
  Points points = {{"x"}, {}, Matrix(2, size)};
  Index point = 0;
  for (const Series& series : all) {
    for (Index i = 0; i < series.samples.cols(); ++i, ++point) {
      points.coordinates(0, point) = series.x[i];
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
  if (chain.allowance == Allowance::each_point) {
    return found + " Each point's error allows for its own.";
  }
  if (chain.allowance == Allowance::none) {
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

// Moves a series' samples to the rows of its points, less those that fill no bin.
void take_samples(Series& series, Index first_point, Data& data) {
  ChainSamples& own = data.chains.back();
  const Index first_row = first_point - data.observations.ensembles.back().points.first;
  auto rows = own.samples.middleRows(first_row, series.samples.cols());
  const std::vector<Index> lengths = series.replica_lengths();
  Index from = 0, to = 0;
  for (std::size_t i = 0; i < lengths.size(); ++i) {
    const Index kept = own.chain.replicas[i];
    rows.middleCols(to, kept) = series.samples.middleRows(from, kept).transpose();
    from += lengths[i];
    to += kept;
  }
  for (const auto& [column, message] : series.gaps) {
    // A gap may lie in the samples that fill no bin.
    if (!rows.row(column).allFinite()) data.observations.gaps[first_point + column] = message;
  }
  series.samples.resize(0, 0);
}

// A bootstrap gives a mean and its covariance, but not the samples. Its covariance is an estimate
// of an estimate, so the inverses of their degrees of freedom add.
void reduce_bootstrap(Index ensemble, Index drawn_from, Data& data,
                      std::vector<std::string>& notes) {
  Observations& observations = data.observations;
  observations.set_samples(std::exchange(data.chains[ensemble].samples, {}), ensemble);
  const Index rows = observations.ensembles[ensemble].rows;
  if (drawn_from == 0) {
    notes.push_back(note_of(observations.ensembles[ensemble],
                            "Give the number of samples behind the bootstrap as \"drawn_from\", or "
                            "the error cannot allow for their covariance being an estimate."));
    return observations.forget_samples(ensemble, rows);
  }
  const auto of_samples = static_cast<double>(drawn_from - 1),
             of_rows = static_cast<double>(rows - 1);
  observations.widen(ensemble, 1 + 1 / of_samples);
  observations.forget_samples(ensemble, 1 + std::llround(1 / (1 / of_samples + 1 / of_rows)));
}

void observe_ensemble(const ChainSamples& own, const PointGroups& in_use, Index which,
                      Observations& observations, std::vector<std::string>& notes) {
  // The autocorrelation of a series takes three copies of its samples.
  std::size_t most_points = 0;
  for (const std::vector<Index>& group : in_use) most_points = std::max(most_points, group.size());
  const auto samples = static_cast<double>(own.samples.cols());
  require_memory(3 * sizeof(double) * static_cast<double>(most_points) * samples,
                 fmt::format("the autocorrelation of {} samples", own.samples.cols()));
  const ChainFindings found = observe_chain(own.samples, own.chain, in_use, which, observations);

  Ensemble& ensemble = observations.ensembles[which];
  ensemble.is_autocorrelated = found.of_samples || found.of_bins;
  const Autocorrelation measured =
      found.of_samples ? *found.of_samples
                       : autocorrelation_of(own.samples, own.chain.replicas, in_use);
  ensemble.autocorrelation = measured;
  if (found.of_bins)
    notes.push_back(note_of(ensemble, note_on(measured, *found.of_bins, own.chain)));
  const double times = samples / measured.integrated_time();
  if (!ensemble.is_autocorrelated || !(times < FEWEST_TIMES)) return;
  notes.push_back(note_of(
      ensemble,
      fmt::format(
          "The samples span only {:.0f} autocorrelation times, so that time and the errors may be "
          "too small. Check that the chain is in equilibrium, and that its replicas agree.",
          times)));
}

}  // namespace

void require_few_points(const std::string& place, Index points) {
  if (points <= limits::DATA_POINTS) return;
  throw InputError::at(place, "{} points are above the limit of {}", points, limits::DATA_POINTS);
}

void validate(const SampledData& data) {
  if (data.series.empty()) throw InputError("the data have no series");
  Index points = 0;
  for (const Series& series : data.series) {
    const Index bin = series.bin.value_or(data.bin);
    if (bin < 1) throw InputError("a bin must hold at least one sample");
    if (bin > 1 && series.given_as == Resampling::bootstrap) {
      throw InputError::at(series.place, "is a bootstrap, which cannot be binned");
    }
    if (chain_of(series, data).samples() / bin < 2) {
      throw InputError::at(series.place, "too few samples for a covariance: there are {}{}",
                           series.samples.rows(),
                           bin == 1 ? "" : fmt::format(", in bins of {}", bin));
    }
    points += series.samples.cols();
    require_few_points(series.place, points);
    const Series& first = data.series.front();
    if (series.ensemble.empty() != first.ensemble.empty()) {
      const Series& named = first.ensemble.empty() ? series : first;
      throw InputError::at((first.ensemble.empty() ? first : series).place,
                           "needs its \"ensemble\", since {} is of \"{}\"", named.place,
                           named.ensemble);
    }
    require_same_samples(series, first_of_ensemble(series, data));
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

Index Data::size_of(Index ensemble) const {
  const Matrix& samples = chains[ensemble].samples;
  return samples.size() > 0 ? samples.cols() : observations.ensembles[ensemble].samples;
}

Data data_of(SampledData data, std::vector<std::string>& notes) {
  validate(data);
  data.series = by_ensemble(std::move(data.series));
  Data joined = {.observations = {}, .chains = {}};
  std::vector<Ensemble>& ensembles = joined.observations.ensembles;
  ensembles.clear();
  joined.observations.points = joined_points(data.series);
  Index point = 0;
  for (auto next = data.series.begin(); next != data.series.end();) {
    const Series& first = *next;
    const auto end = std::find_if(next, data.series.end(), [&](const Series& series) {
      return series.ensemble != first.ensemble;
    });
    PointSpan span = {point, point};
    for (const Series& series : std::span(next, end)) span.end += series.x.size();
    ensembles.push_back({.name = first.ensemble,
                         .points = span,
                         .rows = first.samples.rows(),
                         .given_as = first.given_as});
    const Chain chain = chain_of(first, data);
    joined.chains.push_back({Matrix(span.end - span.first, chain.samples()), chain});
    for (; next != end; point += next->x.size(), ++next) take_samples(*next, point, joined);

    if (const Index given = ensembles.back().rows; given != chain.samples()) {
      notes.push_back(
          note_of(ensembles.back(),
                  fmt::format("The last {} of {} samples{} fill no bin, and are left out.",
                              given - chain.samples(), given,
                              chain.replicas.size() > 1 ? ", counted over the replicas," : "")));
    }
    if (first.given_as == Resampling::bootstrap) {
      reduce_bootstrap(std::ssize(ensembles) - 1, first.drawn_from, joined, notes);
    }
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
  observations.ensembles.front().samples = data.samples;
  blank_gaps(observations);
  return {std::move(observations)};
}

Observations observations_of(const Data& data, const Analysis& analysis,
                             std::vector<std::string>& notes) {
  // The covariance is made, and then copied twice on its way to the ranks.
  const auto points = static_cast<double>(data.points().size());
  require_memory(3 * sizeof(double) * points * points,
                 fmt::format("the covariance of {} points", data.points().size()));
  Observations observations = data.observations;
  const PointGroups in_use = points_in_use(analysis, data.points());
  for (Index which = 0; which < std::ssize(data.chains); ++which) {
    if (data.chains[which].samples.size() == 0) continue;
    observe_ensemble(data.chains[which],
                     groups_within(in_use, observations.ensembles[which].points), which,
                     observations, notes);
  }
  blank_gaps(observations);
  return observations;
}

}  // namespace abic::average
