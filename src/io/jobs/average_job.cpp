#include "abic/io/jobs/average_job.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "abic/core/limits.h"
#include "abic/io/formats/finished_fits.h"
#include "abic/io/jobs/origin_of.h"

namespace abic::io {
namespace {

constexpr std::int64_t DEFAULT_DATA_SETS = 1000;

average::GridSpec read_grid(const JobValue& table, const std::vector<std::string>& variables) {
  const std::vector<std::string_view> keys(variables.begin(), variables.end());
  table.allow_keys(keys);
  average::GridSpec grid;
  for (const std::string& variable : variables) {
    grid.axes.push_back(read_axis(table.at(variable), limits::GRID_POINTS));
  }
  grid.origin = origin_of(table, keys);
  return grid;
}

void read_labels(const JobValue& table, const average::Points& points, AverageJob& job) {
  std::vector<std::string_view> names = {"value"};
  names.insert(names.end(), points.variables.begin(), points.variables.end());
  names.insert(names.end(), points.series.begin(), points.series.end());
  for (const average::NamedFormula& named : job.analysis.observables) names.push_back(named.name);
  table.allow_keys(names);
  for (const auto& [name, label] : table.entries()) job.labels.emplace_back(name, label.text());
}

void read_truth(const JobValue& table, average::ClosureSpec& spec) {
  table.allow_keys({"formula", "x", "noise", "correlation", "floor", "observables"});
  average::Truth& truth = spec.truth;
  truth.points = average::points_at(read_axis(table.at("x"), limits::DATA_POINTS));
  truth.formula = read_formula(table.at("formula"));
  truth.noise = table.at("noise").number();
  if (const auto value = table.find("floor")) truth.floor = value->number();
  if (const auto value = table.find("correlation")) truth.correlation = value->number();
  spec.true_observables = read_named_numbers(table.at("observables"));
  spec.truth_origin = origin_of(table, {"noise", "correlation", "floor", "observables"});
}

average::ClosureSpec read_closure(const JobValue& job) {
  average::ClosureSpec spec;
  if (const auto value = job.find("seed")) spec.seed = value->integer(0, INT64_MAX);
  read_truth(job.at("truth"), spec);
  for (const JobValue& size : job.at("sizes").items()) {
    spec.sizes.push_back(size.integer(2, INT64_MAX));
  }
  spec.analysis = read_analysis(job);
  spec.origin = origin_of(job, {"sizes"});
  return spec;
}

}  // namespace

AverageJob read_average_job(const JobValue& job) {
  AverageJob read;
  if (const std::optional<JobValue> fits = job.find("fits")) {
    job.allow_keys({"fits", "subset"});
    read.analysis.subset = read_subset(job);
    read.log.add_file(*fits);
    read.finished = read_finished_fits(*fits, read.log.notes);
    return read;
  }
  job.allow_keys({"data", "bin", "svd_cut", "subset", "constants", "model", "observables", "grid",
                  "labels", "fits"});
  read.analysis = read_analysis(job);
  read.observations = read_observations(job, read.analysis, read.log);
  if (const std::optional<JobValue> grid = job.find("grid")) {
    read.grid = read_grid(*grid, read.observations.points.variables);
  }
  if (const auto labels = job.find("labels")) read_labels(*labels, read.observations.points, read);
  return read;
}

ClosureJob read_closure_job(const JobValue& job) {
  job.allow_keys({"samples", "seed", "precision", "sizes", "truth", "svd_cut", "subset",
                  "constants", "model", "observables"});
  runner::RunGoal goal = {DEFAULT_DATA_SETS};
  if (const auto value = job.find("samples")) goal.samples = value->integer(1, limits::SAMPLES);
  if (const auto value = job.find("precision")) goal.precision = value->positive_number();
  return {average::closure_of(read_closure(job)), goal};
}

}  // namespace abic::io
