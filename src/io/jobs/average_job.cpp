#include "abic/io/jobs/average_job.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "abic/core/limits.h"
#include "abic/io/formats/finished_fits.h"
#include "abic/io/jobs/average_inputs.h"
#include "abic/io/jobs/origin_of.h"

namespace abic::io {
namespace {

constexpr std::int64_t DEFAULT_DATA_SETS = 1000;
// A number below this share of another looks like its error.
constexpr double SMALL_ERROR = 0.2;

// A closure test takes them all, so that it can run an averaging job as it stands.
const std::vector<std::string_view> AVERAGE_KEYS = {
    "data",   "series",    "bin",          "autocorrelation", "correlated",  "svd_cut",
    "subset", "constants", "definitions",  "model",           "observables", "grid",
    "labels", "fits",      "correlations", "same_samples"};

// In TOML, a key that is added at the end of a job falls into its last table. These tables take
// any name, so a setting would be lost there.
void refuse_stray_settings(const JobValue& job) {
  for (const char* name : {"constants", "definitions", "observables", "series"}) {
    const std::optional<JobValue> table = job.find(name);
    if (!table || !table->is_table()) continue;
    for (const char* key : {"bin", "autocorrelation", "correlated", "svd_cut", "same_samples"}) {
      const std::optional<JobValue> value = table->find(key);
      if (!value || value->is_text()) continue;
      throw value->error(fmt::format(
          "stands in [{}], but is a key of the job; move it above the first table", name));
    }
  }
}

void add_notes_on_constants(const average::AnalysisSpec& spec, std::vector<std::string>& notes) {
  const auto note_if_hidden = [&](const auto& constant) {
    const auto hides = [&](const average::ModelSpec& model) {
      return std::ranges::count(model.constants, constant.name, &average::ConstantSpec::name) > 0;
    };
    if (!std::ranges::all_of(spec.models, hides)) return;
    notes.push_back(fmt::format("{}: the models do not use this \"{}\", since each has its own.",
                                constant.place, constant.name));
  };
  std::ranges::for_each(spec.constants, note_if_hidden);
  for (const average::ConstantSpec& list : spec.lists) {
    note_if_hidden(list);
    // As a prior is written.
    const std::vector<double>& pair = list.values;
    if (pair.size() != 2 || !(0 < pair[1] && pair[1] < SMALL_ERROR * std::abs(pair[0]))) continue;
    notes.push_back(fmt::format(
        "{}: \"{}\" lists two alternatives. For a number with its error, write \"{} +- {}\".",
        list.place, list.name, pair[0], pair[1]));
  }
}

average::AnalysisSpec read_models(const JobValue& job, average::InputSpec& inputs,
                                  ReadingLog& log) {
  refuse_stray_settings(job);
  average::AnalysisSpec spec = read_analysis(take_inputs(job, inputs, log));
  add_notes_on_constants(spec, log.notes);
  return spec;
}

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

average::MadeUpSpec read_made_up_truth(const JobValue& job) {
  const JobValue table = job.at("truth");
  if (table.is_text()) throw table.error("names a model to fit, but the job has no \"data\"");
  table.allow_keys(
      {"formula", "x", "noise", "correlation", "autocorrelation", "floor", "observables"});
  average::MadeUpSpec spec;
  average::Truth& truth = spec.truth;
  truth.points = average::points_at(read_axis(table.at("x"), limits::DATA_POINTS));
  truth.formula = read_formula(table.at("formula"));
  truth.noise = table.at("noise").number();
  if (const auto value = table.find("floor")) truth.floor = value->number();
  if (const auto value = table.find("correlation")) truth.correlation = value->number();
  if (const auto value = table.find("autocorrelation")) {
    truth.ensembles.front().autocorrelation.decay = value->number();
  }
  spec.true_observables = read_named_numbers(table.at("observables"));
  spec.origin =
      origin_of(table, {"noise", "correlation", "autocorrelation", "floor", "observables"});
  truth.ensembles.front().chain = read_chain(job);
  if (const auto series = job.find("series")) throw series->error("needs \"data\"");
  return spec;
}

average::FittedSpec read_fitted_truth(const JobValue& job, const average::AnalysisSpec& analysis,
                                      average::InputSpec& inputs, ReadingLog& log) {
  const std::optional<JobValue> model = job.find("truth");
  if (model && model->is_table()) {
    throw model->error("must be the name of a model, since the job has \"data\"");
  }
  average::FittedSpec spec = {read_data(job, analysis, inputs, log)};
  if (model) spec.model = model->name();
  return spec;
}

average::FinishedFits read_fits(const JobValue& job, ReadingLog& log) {
  const JobValue table = job.at("fits");
  log.add_file(table);
  average::FinishedFits fits = read_finished_fits(table, log.notes);
  if (const std::optional<JobValue> samples = job.find("samples")) {
    fits.samples = samples->integer(2, limits::SAMPLES);
    if (!fits.table.values.col(average::FitTable::DOF).allFinite()) {
      throw samples->error("needs the column \"dof\" among the fits");
    }
  }
  return fits;
}

}  // namespace

AverageJob read_average_job(const JobValue& job) {
  AverageJob read;
  if (job.find("fits")) {
    job.allow_keys({"fits", "subset", "samples"});
    read.analysis.subset = read_subset(job);
    read.finished = read_fits(job, read.log);
    return read;
  }
  job.allow_keys(AVERAGE_KEYS);
  read.analysis = read_models(job, read.inputs, read.log);
  read.data = read_data(job, read.analysis, read.inputs, read.log);
  if (const std::optional<JobValue> grid = job.find("grid")) {
    read.grid = read_grid(*grid, read.data.points().variables);
  }
  if (const auto labels = job.find("labels")) read_labels(*labels, read.data.points(), read);
  return read;
}

ClosureJob read_closure_job(const JobValue& job) {
  if (const auto fits = job.find("fits")) {
    throw fits->error("cannot be tested: a closure test needs the models and the data");
  }
  std::vector<std::string_view> keys = {"samples", "seed", "precision", "sizes", "truth"};
  keys.insert(keys.end(), AVERAGE_KEYS.begin(), AVERAGE_KEYS.end());
  job.allow_keys(keys);
  ClosureJob read = {{}, {DEFAULT_DATA_SETS}, {}};
  if (const auto value = job.find("samples"))
    read.goal.samples = value->integer(1, limits::SAMPLES);
  if (const auto value = job.find("precision")) read.goal.precision = value->positive_number();

  average::ClosureSpec& spec = read.spec;
  if (const auto value = job.find("seed")) spec.seed = value->integer(0, INT64_MAX);
  spec.analysis = read_models(job, spec.inputs, read.log);
  if (job.find("data")) {
    spec.truth = read_fitted_truth(job, spec.analysis, spec.inputs, read.log);
  } else {
    spec.truth = read_made_up_truth(job);
  }
  if (job.find("sizes") || !job.find("data")) {
    spec.sizes.emplace();
    for (const JobValue& size : job.at("sizes").items()) {
      spec.sizes->push_back(size.integer(2, INT64_MAX));
    }
  }
  spec.origin = origin_of(job, {"sizes", "truth"});
  return read;
}

}  // namespace abic::io
