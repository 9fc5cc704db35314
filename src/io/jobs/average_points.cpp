// The key `data` of an averaging job, where it gives points.
#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "abic/average/parser.h"
#include "abic/core/limits.h"
#include "abic/core/text.h"
#include "abic/io/formats/point_table.h"
#include "abic/io/jobs/average_inputs.h"

namespace abic::io {
namespace {

// The keys of `data` that are no columns of its own.
constexpr const char* SETTINGS[] = {"covariance", "variables", "samples", "errors", "shared"};

class MeansReader {
 public:
  MeansReader(const JobValue& data, average::InputSpec& inputs, ReadingLog& log)
      : data_(data), inputs_(inputs), log_(log) {
    for (const auto& [name, value] : data.entries()) {
      if (value.is_table() && lower_case(name) == "mean")
        value.allow_keys({"result", "observable"});
      if (!is_reference(value)) continue;
      data_ = data_.with(fmt::format("\"{}\"", name), std::nullopt);
      if (lower_case(name) == "mean") {
        mean_ = value;
      } else {
        variables_.emplace_back(name, value);
      }
    }
    for (const JobValue& name : data_.items("variables")) listed_.push_back(name.name());
  }

  average::MeanData read(std::set<std::string, std::less<>> in_formulas) && {
    columns_.in_formulas = std::move(in_formulas);
    read_settings();
    const std::optional<JobValue> points = table_of_points();
    if (points) {
      log_.add_file(*points);
      table_ = Table::read(*points, known_columns());
    }
    count_points();
    if (mean_) inputs_.means = references_of("mean", *mean_);
    std::vector<std::vector<average::Reference>> values;
    for (const auto& [name, value] : variables_) values.push_back(references_of(name, value));

    const bool is_file = points && points->is_text();
    read_table(is_file ? points->path().stem().string() : "points");
    name_results();
    for (std::size_t i = 0; i < values.size(); ++i) add_variable(variables_[i], values[i]);
    if (!variables_.empty()) order_variables();
    if (mean_) {
      means_.mean.resize(points_);
      means_.sd.resize(points_);
      for (Index point = 0; point < points_; ++point) {
        means_.mean[point] = inputs_.results.mean(inputs_.means[point]);
        means_.sd[point] = inputs_.results.sd(inputs_.means[point]);
      }
    }
    if (const auto samples = data_.find("samples")) {
      means_.samples = samples->integer(2, limits::SAMPLES);
    }
    return std::move(means_);
  }

 private:
  bool is_from_results(const std::string& variable) const {
    return std::ranges::count(variables_, variable, &JobValue::Table::value_type::first) > 0;
  }

  void read_settings() {
    for (const std::string& name : listed_) {
      if (!is_from_results(name)) columns_.variables.push_back(name);
    }
    columns_.errors = data_.find("errors");
    columns_.shared = data_.find("shared");
    columns_.has_means = !mean_;
    if (const auto sd = data_.find("sd"); sd && data_.find("covariance")) {
      throw sd->error("cannot be given beside \"covariance\"");
    }
    for (const char* key : {"sd", "covariance", "samples"}) {
      if (mean_ && data_.find(key)) throw data_.at(key).error("is given by the results already");
    }
  }

  // It is under the key `points`, or else its columns stand in `data` itself, if there are any.
  std::optional<JobValue> table_of_points() {
    if (std::optional<JobValue> points = data_.find("points")) {
      std::vector<std::string_view> keys = {"points", "mean", "sd"};
      keys.insert(keys.end(), std::begin(SETTINGS), std::end(SETTINGS));
      data_.allow_keys(keys);
      if (const auto mean = data_.find("mean")) columns_.mean = mean->name();
      if (const auto sd = data_.find("sd")) columns_.sd = sd->name();
      return points;
    }
    if (!mean_ && data_.at("mean").is_text()) throw data_.error("lacks the key \"points\"");
    JobValue columns = data_;
    for (const char* key : SETTINGS) columns = columns.with(key, std::nullopt);
    if (columns.entries().empty()) return std::nullopt;
    return columns;
  }

  // A table without means is known by its variables.
  std::vector<std::string_view> known_columns() const {
    std::vector<std::string_view> known = columns_.known();
    if (mean_) known.insert(known.end(), columns_.in_formulas.begin(), columns_.in_formulas.end());
    return known;
  }

  // Without a table, the longest list of results or of observables gives their number.
  void count_points() {
    if (table_) {
      points_ = table_->rows();
    } else {
      JobValue::Table all = variables_;
      all.emplace_back("mean", *mean_);
      for (const auto& [name, value] : all) {
        points_ = std::max(
            {points_, std::ssize(value.items("result")), std::ssize(value.items("observable"))});
      }
    }
    average::require_few_points(table_ ? table_->source() : data_.place(), points_);
  }

  // The text, with the point's cell in place of each {column}.
  std::string filled(const JobValue& pattern, Index point) {
    std::string text = pattern.name();
    for (std::size_t open = text.find('{'); table_ && open != std::string::npos;) {
      const std::size_t close = text.find('}', open);
      if (close == std::string::npos) break;
      const Index column = table_->column(text.substr(open + 1, close - open - 1));
      columns_.used.insert(column);
      const std::string& cell = table_->text(point, column);
      text.replace(open, close - open + 1, cell);
      open = text.find('{', open + cell.size());
    }
    return text;
  }

  JobValue filled_path(const JobValue& pattern, Index point) {
    std::string folder = pattern.path().string();
    folder.resize(folder.size() - pattern.name().size());
    return {filled(pattern, point),
            std::make_shared<const JobValue::Source>(JobValue::Source{pattern.place(), folder})};
  }

  // A list has an item for each point, and anything else serves all.
  JobValue::List for_each_point(const JobValue& value) const {
    if (!value.is_list()) return JobValue::List(points_, value);
    JobValue::List items = value.items();
    if (std::ssize(items) == points_) return items;
    throw value.error(fmt::format("has {} items, but there are {} points", items.size(), points_));
  }

  std::vector<average::Reference> references_of(const std::string& name, const JobValue& value) {
    value.allow_keys({"result", "observable"});
    const JobValue::List results = for_each_point(value.at("result"));
    JobValue::List observables;
    if (name == "mean" || value.find("observable")) {
      observables = for_each_point(value.at("observable"));
    }
    std::vector<average::Reference> references;
    for (Index point = 0; point < points_; ++point) {
      const JobValue& given = results[point];
      const Index result =
          add_result(given.is_text() ? filled_path(given, point) : given, inputs_.results, log_);
      inputs_.results.all[result].points.insert(point);
      if (!given.is_text() && value.at("result").is_list()) unnamed_.try_emplace(result, point);
      // In a list, braces are part of the name.
      std::string observable = observables.empty() ? name : observables[point].name();
      if (!observables.empty() && !value.at("observable").is_list()) {
        observable = filled(observables[point], point);
      }
      references.push_back(reference_to(result, observable, inputs_.results, value));
    }
    return references;
  }

  void read_table(const std::string& series) {
    const std::optional<JobValue> covariance = data_.find("covariance");
    if (covariance) log_.add_file(*covariance);
    if (table_) {
      means_ = read_points(*table_, series, columns_, covariance, inputs_, log_.notes);
      return;
    }
    means_ = {data_.place(), {{}, {series}, Matrix::Zero(1, points_)}};
    for (Index point = 0; point < points_; ++point) {
      inputs_.point_names.push_back(fmt::format("point {}", point + 1));
    }
  }

  // A result in a list in Python is called after its first point.
  void name_results() {
    for (const auto& [result, point] : unnamed_) {
      inputs_.results.all[result].name = "the result for " + inputs_.point_names[point];
    }
  }

  // Points that take the same observable of the same result share its error.
  void add_variable(const JobValue::Table::value_type& column,
                    const std::vector<average::Reference>& references) {
    const auto& [name, value] = column;
    average::Points& points = means_.points;
    if (!average::is_formula_name(name)) throw value.error("cannot be the name of a variable");
    if (std::ranges::count(points.variables, name) > 0) {
      throw value.error("is a column of the points as well; list the \"variables\" to replace it");
    }
    const Index row = std::ssize(points.variables);
    points.variables.push_back(name);
    points.coordinates.conservativeResizeLike(Matrix::Zero(row + 2, points_));
    std::vector<average::VariableError>& errors = inputs_.variables;
    std::map<std::pair<Index, Index>, std::size_t> positions;
    for (Index point = 0; point < points_; ++point) {
      const average::Reference reference = references[point];
      points.coordinates(row, point) = inputs_.results.mean(reference);
      const auto [found, is_new] =
          positions.try_emplace({reference.result, reference.observable}, errors.size());
      if (is_new) errors.push_back({name, {}, {}, reference});
      errors[found->second].points.push_back(point);
      errors[found->second].sds.push_back(inputs_.results.sd(reference));
    }
  }

  // As they are listed, or else with x first.
  void order_variables() {
    average::Points& points = means_.points;
    std::vector<std::string> names = listed_;
    for (const auto& [name, value] : variables_) {
      if (names.empty() || std::ranges::count(names, name) > 0) continue;
      throw value.error("is not among the \"variables\"");
    }
    if (names.empty()) {
      names = points.variables;
      std::ranges::stable_sort(names, {}, [](const std::string& name) { return name != "x"; });
    }
    std::vector<Index> rows;
    for (const std::string& name : names) {
      rows.push_back(std::ranges::find(points.variables, name) - points.variables.begin());
      if (rows.back() < std::ssize(points.variables)) continue;
      throw data_.at("variables").error(fmt::format("has \"{}\", which the data lack", name));
    }
    rows.push_back(std::ssize(points.variables));
    points.coordinates = points.coordinates(rows, Eigen::indexing::all).eval();
    points.variables = std::move(names);
  }

  // Without the columns that come from results, which are the next two.
  JobValue data_;
  std::optional<JobValue> mean_;
  JobValue::Table variables_;
  average::InputSpec& inputs_;
  ReadingLog& log_;
  std::vector<std::string> listed_;
  PointColumns columns_;
  std::optional<Table> table_;
  Index points_ = 1;
  // The results that have no file, each with its first point.
  std::map<Index, Index> unnamed_;
  average::MeanData means_;
};

}  // namespace

bool gives_points(const JobValue& data) {
  return data.is_table() && (data.find("points") || data.find("mean"));
}

average::MeanData read_means(const JobValue& data, std::set<std::string, std::less<>> in_formulas,
                             average::InputSpec& inputs, ReadingLog& log) {
  return MeansReader(data, inputs, log).read(std::move(in_formulas));
}

}  // namespace abic::io
