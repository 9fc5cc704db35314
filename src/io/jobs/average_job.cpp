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

// The names of the series that the models ask for.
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

std::string without_blanks(const average::FormulaText& formula) {
  std::string text = formula.text;
  std::erase_if(text, [](unsigned char letter) { return std::isspace(letter); });
  return text;
}

std::string identity_of(const average::FitModel& model) {
  std::string text = fmt::format(
      "model of probability {}: {} on {}\n", model.probability,
      without_blanks(model.parts.front().formula),
      std::pair(model.bounds[model.parts.front().x_min], model.bounds[model.parts.front().x_max]));
  for (const average::GaussianPrior& prior : model.priors) {
    text += fmt::format(" prior {} {} {}\n", prior.parameter, prior.mean, prior.width);
  }
  for (const average::Variation& variation : model.variations) {
    for (const average::NamedFormula& alternative : variation.alternatives) {
      text += fmt::format(" term {} {}\n", variation.term, without_blanks(alternative.formula));
    }
  }
  for (const auto& [name, formula] : model.observables) {
    text += fmt::format(" observable {} {}\n", name, without_blanks(formula));
  }
  return text;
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
  job.allow_keys(
      {"data", "bin", "svd_cut", "subset", "constants", "model", "observables", "grid", "fits"});
  read.analysis = read_analysis(job);
  read.observations = read_observations(job, read.analysis, read.log);
  if (const std::optional<JobValue> grid = job.find("grid")) {
    read.grid = read_grid(*grid, read.observations.points.variables);
  }
  return read;
}

ClosureJob read_closure_job(const JobValue& job) {
  job.allow_keys({"samples", "seed", "precision", "sizes", "truth", "svd_cut", "subset",
                  "constants", "model", "observables"});
  runner::RunGoal goal = {DEFAULT_DATA_SETS};
  if (const auto value = job.find("samples")) goal.samples = value->integer(1, limits::SAMPLES);
  if (const auto value = job.find("precision")) goal.precision = value->positive_number();
  return {average::closure_of(read_closure(job)), goal, job.source_text()};
}

std::string identity_of(const average::Closure& closure) {
  const average::Truth& truth = closure.truth;
  const average::Analysis& analysis = closure.analysis;
  std::string text = fmt::format(
      "sizes {}\ntruth {} at {}\nnoise {} {} {}\nsubset {}\nsvd_cut {}\nconstants {}\n",
      closure.sizes, without_blanks(truth.formula), fmt::join(truth.points.coordinates.row(0), " "),
      truth.noise, truth.correlation, truth.floor, static_cast<int>(analysis.subset),
      analysis.svd_cut, analysis.constants);
  for (std::size_t i = 0; i < truth.observables.size(); ++i) {
    text += fmt::format("observable {} {} {}\n", analysis.observables[i].name,
                        without_blanks(analysis.observables[i].formula), truth.observables[i]);
  }
  for (const average::FitModel& model : analysis.models) text += identity_of(model);
  return text;
}

}  // namespace abic::io
