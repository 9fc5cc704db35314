#include "abic/io/jobs/average_data.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>

#include "abic/core/limits.h"
#include "abic/core/text.h"
#include "abic/io/base/hdf5.h"
#include "abic/io/base/table.h"

namespace abic::io {
namespace {

// A typed covariance may differ from its transpose by this much, as a correlation.
constexpr double ASYMMETRY = 1e-4;
// From here on, the errors are too small by a tenth or more.
constexpr double NOTABLE_AUTOCORRELATION = 0.1;

struct Series {
  std::string name;
  // The file, and the tag or dataset in it.
  std::string place;
  Vector x;
  // One sample to a row.
  Matrix samples;
};

std::optional<JobValue> option(const JobValue& source, std::string_view key) {
  return source.is_table() ? source.find(key) : std::nullopt;
}

void refuse_option(const JobValue& source, std::string_view key, std::string_view why) {
  if (const std::optional<JobValue> value = option(source, key)) throw value->error(why);
}

void require_few_points(std::string_view place, Index points) {
  if (points <= limits::DATA_POINTS) return;
  throw InputError::at(std::string(place), "{} points are above the limit of {}", points,
                       limits::DATA_POINTS);
}

Series read_hdf5_series(const JobValue& source, const std::filesystem::path& path) {
  const Hdf5File file = Hdf5File::open(path);
  const std::optional<JobValue> given = option(source, "dataset");
  const std::vector<std::string> members = file.members();
  if (!given && members.size() != 1) {
    throw InputError::at(source.place(),
                         "say which dataset holds the samples, as in data = {{ file = \"{}\", "
                         "dataset = \"...\" }}; its members are {}",
                         path.filename().string(), fmt::join(members, ", "));
  }
  const std::string name = given ? given->name() : members.front();
  const Hdf5Dataset dataset = file.dataset(name);
  const Shape shape = dataset.shape();
  if (shape.size() != 2 || shape[1] == 0) {
    throw InputError::at(dataset.place(),
                         "has the shape {}, but must have one sample to a row and one point to a "
                         "column",
                         shape_text(shape));
  }
  require_few_points(dataset.place(), shape[1]);
  dataset.require_all_written();
  Series series = {name, dataset.place(), {}, dataset.read_matrix()};
  for (Index row = 0; row < series.samples.rows(); ++row) {
    if (series.samples.row(row).allFinite()) continue;
    throw InputError::at(dataset.place(),
                         "row {}, counting from 0, holds a value that is not finite", row);
  }
  return series;
}

std::vector<Series> choose_tags(const JobValue& source, const std::filesystem::path& path,
                                TaggedSamples&& tagged) {
  const std::optional<JobValue> given = option(source, "tag");
  std::vector<Series> chosen;
  std::vector<std::string_view> tags;
  for (auto& [tag, samples] : tagged) {
    tags.push_back(tag);
    if (given && given->text() != tag) continue;
    chosen.push_back({tag, fmt::format("{}: {}", path.string(), tag), {}, std::move(samples)});
  }
  if (!chosen.empty()) return chosen;
  throw given->error(
      fmt::format("is not in {}, whose tags are {}", path.string(), fmt::join(tags, ", ")));
}

// Its values are neither whole nor rising, and each lies among the samples below it.
bool first_row_looks_like_sample(const SampleTable& table) {
  const auto x = table.x.array();
  if ((x == x.round()).all() || std::is_sorted(x.begin(), x.end())) return false;
  const Vector least = table.samples.colwise().minCoeff(),
               most = table.samples.colwise().maxCoeff();
  return ((x - (least + most).array() / 2).abs() <= (most - least).array()).all();
}

std::vector<Series> read_source(const JobValue& source, ReadingLog& log) {
  if (source.is_table()) source.allow_keys({"file", "name", "dataset", "tag", "x"});
  const std::filesystem::path path = (source.is_table() ? source.at("file") : source).path();
  log.files.push_back(path);
  std::vector<Series> all;
  if (Hdf5File::is_hdf5(path)) {
    refuse_option(source, "tag", "is for gvar files; an HDF5 file takes \"dataset\"");
    all.push_back(read_hdf5_series(source, path));
  } else if (std::optional<TaggedSamples> tagged = read_gvar_dataset(path)) {
    refuse_option(source, "dataset", "is for HDF5 files; a gvar file takes \"tag\"");
    all = choose_tags(source, path, std::move(*tagged));
  } else {
    for (const char* key : {"dataset", "tag", "x"}) {
      refuse_option(source, key, "is not for a table of samples, whose first row holds the x");
    }
    SampleTable table = read_sample_table(path);
    if (first_row_looks_like_sample(table)) {
      throw InputError::at(
          path.string(),
          "the first row must hold the x values, but it looks like a sample; add them above "
          "it, or sort the columns by rising x");
    }
    all.push_back({path.stem(), path, std::move(table.x), std::move(table.samples)});
  }
  if (all.size() > 1) refuse_option(source, "name", "needs \"tag\", since the file has several");
  const std::optional<JobValue> name = option(source, "name"), x = option(source, "x");
  for (Series& series : all) {
    const Index points = series.samples.cols();
    if (name) series.name = name->name();
    if (x) series.x = read_axis(*x, limits::DATA_POINTS);
    if (series.x.size() == 0) series.x.setLinSpaced(points, 0, static_cast<double>(points - 1));
    if (series.x.size() == points) continue;
    throw x->error(
        fmt::format("has {} values, but {} has {} points", series.x.size(), series.place, points));
  }
  return all;
}

std::vector<Series> read_series(const JobValue& data, const std::set<std::string>& wanted,
                                ReadingLog& log) {
  std::vector<Series> kept;
  std::set<std::string> names;
  for (const JobValue& source : data.items()) {
    for (Series& series : read_source(source, log)) {
      if (!names.insert(series.name).second) {
        throw source.error(
            fmt::format("has a second series called \"{}\"; give each a \"name\"", series.name));
      }
      if (wanted.empty() || wanted.contains(series.name)) kept.push_back(std::move(series));
    }
  }
  if (names.empty()) throw data.error("must name a file");
  for (const std::string& name : wanted) {
    if (names.contains(name)) continue;
    throw data.error(fmt::format("has no series \"{}\", which a model asks for; it has {}", name,
                                 fmt::join(names, ", ")));
  }
  if (wanted.empty() && names.size() > 1) {
    throw data.error(fmt::format("has the series {}, so each model must name its own in \"data\"",
                                 fmt::join(names, ", ")));
  }
  return kept;
}

average::Observations observations_of(std::vector<Series> all, Index bin, ReadingLog& log) {
  const Series& first = all.front();
  const Index samples = first.samples.rows(), bins = samples / bin;
  if (bins < 2) {
    throw InputError::at(first.place, "too few samples for a covariance: there are {}{}", samples,
                         bin == 1 ? "" : fmt::format(", in bins of {}", bin));
  }
  Index points = 0;
  for (const Series& series : all) {
    require_few_points(series.place, points += series.x.size());
    if (series.samples.rows() == samples) continue;
    throw InputError::at(series.place,
                         "has {} samples, but {} has {}; series that are fitted together need the "
                         "same samples, in the same order",
                         series.samples.rows(), first.place, samples);
  }
  average::Observations observations;
  observations.points = {{"x"}, {}, Matrix(2, points)};
  Matrix values(points, bins);
  Index next = 0;
  for (Series& series : all) {
    auto coordinates = observations.points.coordinates.middleCols(next, series.x.size());
    coordinates.row(0) = series.x;
    coordinates.row(1).setConstant(static_cast<double>(observations.points.series.size()));
    observations.points.series.push_back(series.name);
    if (bin > 1) series.samples = average::binned(series.samples, bin);
    values.middleRows(next, series.x.size()) = series.samples.transpose();
    series.samples.resize(0, 0);
    next += series.x.size();
  }
  observations.set_samples(values);
  if (samples % bin != 0) {
    log.notes.push_back(fmt::format("The last {} of {} samples fill no bin, and are left out.",
                                    samples % bin, samples));
  }
  const double autocorrelation = observations.autocorrelation();
  if (autocorrelation > std::max(NOTABLE_AUTOCORRELATION, 3 / std::sqrt(bins))) {
    log.notes.push_back(fmt::format(
        "Neighbouring samples have a correlation of {:.2f}, so the errors are too small: set "
        "\"bin\" above {}.",
        autocorrelation, bin));
  }
  return observations;
}

Vector read_column(const Table& table, Index column) {
  Vector values(table.rows());
  for (Index row = 0; row < table.rows(); ++row) values[row] = table.number(row, column);
  return values;
}

// Where the matrix names its rows as a column of the table does, those names give the order.
std::vector<Index> order_by_names(const Table& table, const std::vector<std::string>& names) {
  std::map<std::string_view, Index> positions;
  for (const std::string& name : names) positions.emplace(name, positions.size());
  std::vector<Index> order(table.rows());
  for (Index column = 0; column < std::ssize(table.header()); ++column) {
    auto left = positions;
    Index row = 0;
    for (; row < table.rows() && left.contains(table.text(row, column)); ++row) {
      order[row] = left.extract(table.text(row, column)).mapped();
    }
    if (row == table.rows()) return order;
  }
  std::iota(order.begin(), order.end(), 0);
  return order;
}

Matrix read_covariance(const std::filesystem::path& path, const Table& points) {
  const NumberTable table = read_number_table(path);
  const Matrix& values = table.values;
  if (values.rows() != points.rows() || values.cols() != points.rows()) {
    throw InputError::at(path.string(), "is {}×{}, but there are {} points", values.rows(),
                         values.cols(), points.rows());
  }
  for (Index i = 0; i < values.rows(); ++i) {
    if (values(i, i) <= 0) {
      throw InputError::at(file_line(path.string(), table.lines[i]),
                           "the variance must be positive");
    }
    for (Index j = 0; j < i; ++j) {
      const double scale = std::sqrt(values(i, i)) * std::sqrt(values(j, j));
      if (std::abs(values(i, j) - values(j, i)) <= ASYMMETRY * scale) continue;
      throw InputError::at(file_line(path.string(), table.lines[i]),
                           "is not symmetric: entry ({}, {}) is {}, and its mirror is {}", i + 1,
                           j + 1, values(i, j), values(j, i));
    }
  }
  const std::vector<Index> order =
      order_by_names(points, table.row_names.empty() ? table.column_names : table.row_names);
  return Matrix((values + values.transpose()) / 2)(order, order);
}

// Every column of numbers whose header can be a name, with x first.
std::vector<std::string> default_variables(const Table& table, const std::set<Index>& taken) {
  std::vector<std::string> names;
  for (Index column = 0; column < std::ssize(table.header()); ++column) {
    const std::string& name = table.header()[column];
    std::string first = table.text(0, column);
    std::ranges::replace(first, ',', '.');
    if (taken.contains(column) || !average::is_formula_name(name) || !parse_number(first)) continue;
    names.insert(name == "x" ? names.begin() : names.end(), name);
  }
  return names;
}

average::Observations read_points(const JobValue& data, ReadingLog& log) {
  data.allow_keys({"points", "variables", "mean", "sd", "covariance"});
  const auto header = [&](const char* key) { return data.find(key) ? data.at(key).name() : key; };
  const std::string mean = header("mean"), sd = header("sd");
  std::vector<std::string> variables;
  for (const JobValue& variable : data.items("variables")) variables.push_back(variable.name());
  std::vector<std::string_view> known = {mean, sd};
  known.insert(known.end(), variables.begin(), variables.end());
  const std::filesystem::path path = log.files.emplace_back(data.at("points").path());
  const Table table = Table::read(path, known);
  require_few_points(path.string(), table.rows());

  average::Observations observations;
  observations.mean = read_column(table, table.column(mean));
  if (const std::optional<JobValue> covariance = data.find("covariance")) {
    refuse_option(data, "sd", "cannot be given beside \"covariance\"");
    observations.covariance = read_covariance(log.files.emplace_back(covariance->path()), table);
  } else {
    const Vector deviations = read_column(table, table.column(sd));
    if (Index row = 0; deviations.minCoeff(&row) <= 0) {
      throw table.error(row, table.column(sd), "must be positive");
    }
    observations.covariance = deviations.cwiseAbs2().asDiagonal();
  }
  if (variables.empty()) {
    variables = default_variables(table, {table.column(mean), table.find_column(sd).value_or(-1)});
  }
  if (variables.empty()) throw InputError::at(path.string(), "has no column for a variable");
  Matrix coordinates = Matrix::Zero(std::ssize(variables) + 1, table.rows());
  for (Index i = 0; i < std::ssize(variables); ++i) {
    // Variables such as m and M differ in nothing but their letter case.
    const auto exact = std::ranges::find(table.header(), variables[i]) - table.header().begin();
    const bool is_exact = std::ranges::count(table.header(), variables[i]) == 1;
    coordinates.row(i) = read_column(table, is_exact ? exact : table.column(variables[i]));
  }
  observations.points = {std::move(variables), {path.stem()}, std::move(coordinates)};
  return observations;
}

// Rounded to 14 digits, so that the third of 0.1 to 0.5 is 0.3, and as x_min keeps the point there.
Vector evenly_spaced(double from, double to, Index points) {
  Vector values = Vector::LinSpaced(points, from, to);
  const double decimals = 13 - std::floor(std::log10(std::max(std::abs(from), std::abs(to))));
  // These powers of ten are exact.
  if (points > 2 && decimals >= 0 && decimals <= 22) {
    const double scale = std::pow(10, decimals);
    auto inner = values.segment(1, points - 2).array();
    inner = (inner * scale).round() / scale;
  }
  return values;
}

}  // namespace

average::Observations read_observations(const JobValue& job, const std::set<std::string>& wanted,
                                        ReadingLog& log) {
  const JobValue data = job.at("data");
  if (option(data, "points")) {
    refuse_option(job, "bin", "needs samples, and the data are a table of points");
    return read_points(data, log);
  }
  const Index bin = job.find("bin") ? job.at("bin").integer(1, limits::MATRIX_ENTRIES) : 1;
  return observations_of(read_series(data, wanted, log), bin, log);
}

Vector read_axis(const JobValue& axis, Index most) {
  if (axis.is_table()) {
    axis.allow_keys({"from", "to", "points"});
    const double from = axis.at("from").number(), to = axis.at("to").number();
    const double steps = std::abs(to - from);
    if (!axis.find("points") &&
        (steps != std::round(steps) || steps >= static_cast<double>(most))) {
      throw axis.error(
          fmt::format("needs \"points\", unless it goes in fewer than {} steps of one", most));
    }
    const Index points =
        axis.find("points") ? axis.at("points").integer(2, most) : std::llround(steps) + 1;
    return evenly_spaced(from, to, points);
  }
  const std::vector<JobValue> items = axis.items();
  if (items.empty() || std::ssize(items) > most) {
    throw axis.error(fmt::format("must have from 1 to {} values", most));
  }
  Vector values(items.size());
  for (Index i = 0; i < values.size(); ++i) values[i] = items[i].number();
  return values;
}

}  // namespace abic::io
