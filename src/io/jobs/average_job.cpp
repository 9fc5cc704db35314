#include "abic/io/jobs/average_job.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "abic/core/limits.h"

namespace abic::io {
namespace {

constexpr Index DEFAULT_GRID_POINTS = 101;
// A default grid is made coarser so that the candidates' functions take no more than 400 MB.
constexpr Index DEFAULT_GRID_VALUES = 25'000'000;
constexpr std::int64_t DEFAULT_DATA_SETS = 1000;

// A function can be averaged only where every model has one.
std::vector<Index> series_of_all_models(const AverageJob& job) {
  std::vector<std::size_t> models(job.observations.points.series.size());
  for (const average::FitModel& model : job.analysis.models) {
    for (const average::Part& part : model.parts) ++models[part.series];
  }
  std::vector<Index> common;
  for (Index series = 0; series < std::ssize(models); ++series) {
    if (models[series] == job.analysis.models.size()) common.push_back(series);
  }
  return common;
}

// One row for each variable. A single value stands for all points.
Matrix read_grid_points(const JobValue& table, const std::vector<std::string>& variables) {
  table.allow_keys({variables.begin(), variables.end()});
  std::vector<Vector> axes;
  Index points = 1;
  for (const std::string& variable : variables) {
    points = std::max(points,
                      axes.emplace_back(read_axis(table.at(variable), limits::GRID_POINTS)).size());
  }
  Matrix grid(variables.size(), points);
  for (Index i = 0; i < grid.rows(); ++i) {
    if (axes[i].size() != 1 && axes[i].size() != points) {
      throw table.at(variables[i]).error(fmt::format("must have one value, or {}", points));
    }
    grid.row(i) = axes[i].transpose().replicate(1, points / axes[i].size());
  }
  return grid;
}

Matrix read_grid(const std::optional<JobValue>& table, const AverageJob& job) {
  const average::Points& points = job.observations.points;
  const std::vector<Index> series = series_of_all_models(job);
  const Index functions = std::ssize(job.analysis.candidates()) * std::ssize(series);
  if (!table && (series.empty() || points.variables.size() > 1)) return {};
  if (series.empty()) throw table->error("needs a series that every model describes");
  Matrix own = table ? read_grid_points(*table, points.variables)
                     : Matrix(1, std::min(DEFAULT_GRID_VALUES / functions, DEFAULT_GRID_POINTS));
  if (table && 2 * functions * own.cols() > limits::MATRIX_ENTRIES) {
    throw table->error(fmt::format("takes candidates times grid points above the limit of {}",
                                   limits::MATRIX_ENTRIES / 2));
  }
  Matrix grid(own.rows() + 1, own.cols() * std::ssize(series));
  for (Index i = 0; i < std::ssize(series); ++i) {
    const auto [least, greatest] = points.extent(series[i]);
    if (!table) own.row(0).setLinSpaced(least, greatest);
    grid.block(0, i * own.cols(), own.rows(), own.cols()) = own;
    grid.row(own.rows()).segment(i * own.cols(), own.cols()).fill(static_cast<double>(series[i]));
  }
  return grid;
}

average::Truth read_truth(const JobValue& table) {
  table.allow_keys({"formula", "x", "noise", "correlation", "floor", "observables"});
  average::Truth truth;
  truth.points = average::points_at(read_axis(table.at("x"), limits::DATA_POINTS));
  truth.formula = {table.at("formula").name(), table.at("formula").place()};
  truth.noise = table.at("noise").non_negative_number();
  if (const auto value = table.find("floor")) truth.floor = value->non_negative_number();
  if (const auto value = table.find("correlation")) {
    truth.correlation = value->number();
    if (std::abs(truth.correlation) >= 1) throw value->error("must lie between -1 and 1");
  }
  if (truth.noise == 0 && truth.floor == 0) {
    throw table.at("noise").error("must be positive, unless there is a floor");
  }
  return truth;
}

std::vector<double> read_true_observables(const JobValue& table,
                                          const average::Analysis& analysis) {
  std::map<std::string, double> given;
  for (const auto& [name, value] : table.entries()) {
    if (std::ranges::count(analysis.observables, name, &average::NamedFormula::name) == 0) {
      throw value.error("is not one of the job's observables");
    }
    given[name] = value.number();
  }
  std::vector<double> values;
  for (const average::NamedFormula& observable : analysis.observables) {
    if (!given.contains(observable.name)) {
      throw table.error(fmt::format("lacks the true value of \"{}\"", observable.name));
    }
    values.push_back(given[observable.name]);
  }
  return values;
}

std::vector<Index> read_sizes(const JobValue& list, Index points) {
  std::vector<Index> sizes;
  // A data set's normal numbers, two to a point, are one matrix.
  for (const JobValue& size : list.items()) {
    sizes.push_back(size.integer(2, limits::MATRIX_ENTRIES / (2 * points)));
  }
  if (sizes.empty() || std::ssize(sizes) > limits::CLOSURE_SIZES) {
    throw list.error(fmt::format("must have from 1 to {} values", limits::CLOSURE_SIZES));
  }
  return sizes;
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

AverageJob read_average_job(const std::filesystem::path& path, bool wants_grid) {
  const JobValue file = JobValue::read(path);
  AverageJob job;
  job.text = file.source_text();
  if (const std::optional<JobValue> fits = file.find("fits")) {
    file.allow_keys({"fits", "subset"});
    job.finished = read_finished_fits(fits->path(), read_subset(file), job.log);
    return job;
  }
  file.allow_keys(
      {"data", "bin", "svd_cut", "subset", "constants", "model", "observables", "grid", "fits"});
  job.observations = read_observations(file, series_named_in(file), job.log);
  job.analysis = read_analysis(file, job.observations.points);
  job.names_grid = file.find("grid").has_value();
  if (job.names_grid || wants_grid) job.grid = read_grid(file.find("grid"), job);
  return job;
}

ClosureJob read_closure_job(const std::filesystem::path& path) {
  const JobValue file = JobValue::read(path);
  file.allow_keys({"samples", "seed", "precision", "sizes", "truth", "svd_cut", "subset",
                   "constants", "model", "observables"});
  ClosureJob job = {{}, {DEFAULT_DATA_SETS}, file.source_text()};
  average::Closure& closure = job.closure;
  if (const auto value = file.find("samples")) {
    job.goal.samples = value->integer(1, limits::SAMPLES);
  }
  if (const auto value = file.find("precision")) job.goal.precision = value->positive_number();
  if (const auto value = file.find("seed")) closure.seed = value->integer(0, INT64_MAX);
  closure.truth = read_truth(file.at("truth"));
  closure.sizes = read_sizes(file.at("sizes"), closure.truth.points.size());
  closure.analysis = read_analysis(file, closure.truth.points);
  closure.truth.observables =
      read_true_observables(file.at("truth").at("observables"), closure.analysis);
  return job;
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
