#include "abic/average/data.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "abic/core/error.h"
#include "abic/core/limits.h"

namespace abic::average {
namespace {

// From here on, the errors are too small by a tenth or more.
constexpr double NOTABLE_AUTOCORRELATION = 0.1;

// The means of `size` consecutive rows.
Matrix binned(const Matrix& samples, Index size) {
  Matrix bins = Matrix::Zero(samples.rows() / size, samples.cols());
  for (Index row = 0; row < bins.rows() * size; ++row) bins.row(row / size) += samples.row(row);
  return bins / static_cast<double>(size);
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

void note_autocorrelation(const Observations& observations, Index bin,
                          std::vector<std::string>& notes) {
  const double autocorrelation = observations.autocorrelation();
  // Three standard errors of an autocorrelation that is in truth zero.
  const double chance = 3 / std::sqrt(observations.samples);
  if (autocorrelation <= std::max(NOTABLE_AUTOCORRELATION, chance)) return;
  notes.push_back(fmt::format(
      "Neighbouring samples have a correlation of {:.2f}, so the errors are too small: set "
      "\"bin\" above {}.",
      autocorrelation, bin));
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

void validate(const SampledData& data) {
  if (data.series.empty()) throw InputError("the data have no series");
  if (data.bin < 1) throw InputError("a bin must hold at least one sample");
  const Series& first = data.series.front();
  const Index samples = first.samples.rows();
  if (samples / data.bin < 2) {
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

Observations observations_of(SampledData data, std::vector<std::string>& notes) {
  validate(data);
  const Index samples = data.series.front().samples.rows();
  Observations observations;
  observations.points = joined_points(data.series);
  Matrix values(observations.points.size(), samples / data.bin);
  Index first = 0;
  for (Series& series : data.series) {
    if (data.bin > 1) series.samples = binned(series.samples, data.bin);
    for (const auto& [column, message] : series.gaps) {
      // A gap may lie in the samples that fill no bin.
      if (!series.samples.col(column).allFinite()) observations.gaps[first + column] = message;
    }
    values.middleRows(first, series.samples.cols()) = series.samples.transpose();
    first += series.samples.cols();
    series.samples.resize(0, 0);
  }
  observations.set_samples(values);
  blank_gaps(observations);
  if (const Index left = samples % data.bin; left != 0) {
    notes.push_back(
        fmt::format("The last {} of {} samples fill no bin, and are left out.", left, samples));
  }
  note_autocorrelation(observations, data.bin, notes);
  return observations;
}

Observations observations_of(MeanData data) {
  validate(data);
  Observations observations;
  observations.points = std::move(data.points);
  observations.mean = std::move(data.mean);
  observations.covariance = std::move(data.covariance);
  if (data.sd.size() > 0) observations.covariance = data.sd.cwiseAbs2().asDiagonal();
  observations.gaps = std::move(data.gaps);
  blank_gaps(observations);
  return observations;
}

}  // namespace abic::average
