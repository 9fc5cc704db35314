#include "abic/io/formats/point_table.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "abic/average/parser.h"
#include "abic/core/names.h"
#include "abic/core/text.h"
#include "abic/io/base/cells.h"
#include "abic/io/base/symmetric_matrix.h"
#include "abic/io/base/uncertain_number.h"
#include "io/formats/variable_errors.h"

namespace abic::io {
namespace {

// A column of standard errors agrees with a covariance if it is within this share of it.
constexpr double SD_ROUNDING = 0.05;

class PointReader {
 public:
  PointReader(const Table& table, const PointColumns& columns, average::InputSpec& inputs,
              std::vector<std::string>& notes)
      : table_(table),
        columns_(columns),
        inputs_(inputs),
        notes_(notes),
        width_(std::ssize(table.header())),
        used_(columns.used) {}

  average::MeanData read(const std::string& series, const std::optional<JobValue>& covariance) {
    average::require_few_points(table_.source(), table_.rows());
    data_.place = table_.source();
    if (columns_.has_means) data_.mean = values_with_gaps(use(table_.column(columns_.mean)));
    if (covariance) {
      read_covariance(*covariance);
    } else if (columns_.has_means) {
      read_sd();
    }
    name_points();
    read_variables(series);
    note_unused_columns();
    return std::move(data_);
  }

 private:
  Index use(Index column) {
    used_.insert(column);
    return column;
  }

  const std::string& name_of(Index column) const { return table_.header()[column]; }

  std::vector<std::string> cells_of(Index column) const {
    std::vector<std::string> cells;
    for (Index row = 0; row < table_.rows(); ++row) cells.push_back(table_.text(row, column));
    return cells;
  }

  Index numbers_in(Index column) const {
    return std::ranges::count_if(cells_of(column), [](const auto& cell) {
      return cell_number(cell) || parse_uncertain_number(cell);
    });
  }

  // A cell may have its error with it, as in "0.15(1)".
  double number_at(Index row, Index column) const {
    const std::optional<UncertainNumber> typed = parse_uncertain_number(table_.text(row, column));
    return typed ? typed->mean : table_.number(row, column);
  }

  // Those errors, with zero for the other cells; or nothing if no cell has one.
  std::optional<Vector> errors_in_cells(Index column) const {
    Vector sds(table_.rows());
    for (Index row = 0; row < table_.rows(); ++row) {
      sds[row] = parse_uncertain_number(table_.text(row, column)).value_or(UncertainNumber()).sd;
    }
    return sds.isZero(0) ? std::nullopt : std::optional(sds);
  }

  // One bad cell does not make a column of numbers one of names.
  bool holds_names(Index column) const {
    const Index filled = table_.rows() - std::ranges::count_if(cells_of(column), is_gap);
    return 2 * numbers_in(column) < filled;
  }

  Vector values_with_gaps(Index column) {
    Vector values(table_.rows());
    for (Index row = 0; row < table_.rows(); ++row) {
      const bool is_lacking = is_gap(table_.text(row, column));
      values[row] = is_lacking ? NAN : number_at(row, column);
      if (is_lacking) add_gap(row, column, "holds no finite number");
    }
    return values;
  }

  void add_gap(Index row, Index column, std::string_view cause) {
    data_.gaps.emplace(row, table_.error(row, column, cause).what());
  }

  void read_sd() {
    const Index means = table_.column(columns_.mean);
    const std::optional<Vector> typed = errors_in_cells(means);
    const Index column = typed ? means : use(table_.column(columns_.sd));
    data_.sd = typed ? *typed : values_with_gaps(column);
    for (Index row = 0; row < table_.rows(); ++row) {
      if (data_.sd[row] < 0) throw table_.error(row, column, "must be positive");
      if (data_.sd[row] == 0)
        add_gap(row, column, typed ? "lacks an error" : "is zero, and must be positive");
    }
  }

  // For each point, its row in a covariance with these names.
  std::vector<Index> rows_by_name(const std::vector<std::string>& names,
                                  const std::string& source) {
    std::vector<Index> in_order(table_.rows());
    std::iota(in_order.begin(), in_order.end(), 0);
    if (names.empty()) return in_order;
    // Here a name may stand twice, as where the names are the points' x.
    for (Index column = 0; column < width_; ++column) {
      if (cells_of(column) != names) continue;
      if (holds_names(column)) use(column);
      return in_order;
    }

    const std::optional<Index> column = with_place(source, [&] { return column_meant_by(names); });
    if (!column) {
      notes_.push_back(fmt::format(
          "{}: its names, {}, are in no column of the points, so it is taken in their order.",
          source, some_of(names, 3)));
      return in_order;
    }
    if (holds_names(*column)) {
      use(*column);
    } else if (are_mere_count(names)) {
      notes_.push_back(fmt::format("{}: its rows are taken to be numbered as in the column {}.",
                                   source, name_of(*column)));
    }
    return with_place(source, [&] { return order_by_name(cells_of(*column), names, "row"); });
  }

  // The column with the most of these names, or with the points' own names if none has any.
  std::optional<Index> column_meant_by(const std::vector<std::string>& names) const {
    // Names that only count may have been made up by a data frame. A near match then means nothing.
    const bool may_be_made_up = are_mere_count(names);
    std::optional<Index> best;
    Index most = -1;
    for (Index column = 0; column < width_; ++column) {
      const std::vector<std::string> cells = cells_of(column);
      const Index found = table_.rows() - std::ssize(match_names(cells, names).absent);
      const bool is_named = holds_names(column);
      const bool is_distinct = std::set(cells.begin(), cells.end()).size() == cells.size();
      bool is_meant = found > 0 || (is_named && is_distinct);
      if (may_be_made_up) is_meant = found == table_.rows() || (is_named && found > 0);
      if (!is_meant || found <= most) continue;
      best = column;
      most = found;
    }
    return best;
  }

  void read_covariance(const JobValue& value) {
    const NamedMatrix matrix = read_covariance_with_gaps(value);
    const std::string source = source_of(value);
    if (matrix.values.rows() != table_.rows()) {
      throw InputError::at(source, "is {0}×{0}, but there are {1} points", matrix.values.rows(),
                           table_.rows());
    }
    const std::vector<Index> rows = rows_by_name(matrix.names, source);
    data_.covariance = matrix.values(rows, rows);
    for (Index point = 0; point < table_.rows(); ++point) {
      if (matrix.gaps.contains(rows[point])) data_.gaps.emplace(point, matrix.gaps.at(rows[point]));
    }
    if (const auto column = table_.find_column(columns_.sd)) compare_sd(use(*column));
  }

  void compare_sd(Index column) {
    for (Index row = 0; row < table_.rows(); ++row) {
      const std::optional<double> sd = cell_number(table_.text(row, column));
      const double implied = std::sqrt(data_.covariance(row, row));
      if (!sd || data_.gaps.contains(row) || std::abs(*sd - implied) <= SD_ROUNDING * implied) {
        continue;
      }
      notes_.push_back(fmt::format(
          "{}: the column {} has {:g}, but the covariance gives {:g}; only the covariance is used.",
          table_.place(row), name_of(column), *sd, implied));
      return;
    }
  }

  bool is_in_formulas(Index column) const { return columns_.in_formulas.contains(name_of(column)); }

  std::vector<Index> default_variables() const {
    std::vector<Index> variables;
    for (Index column = 0; column < width_; ++column) {
      const bool is_taken = used_.contains(column) && !columns_.used.contains(column);
      if (is_taken || !average::is_formula_name(name_of(column))) continue;
      if (numbers_in(column) == 0 || (holds_names(column) && !is_in_formulas(column))) continue;
      variables.insert(name_of(column) == "x" ? variables.begin() : variables.end(), column);
    }
    // A column that neither ranges nor formulas need may be incomplete, and is then no variable.
    const Index first = variables.empty() ? -1 : variables.front();
    std::erase_if(variables, [&](Index column) {
      return column != first && !is_in_formulas(column) && numbers_in(column) < table_.rows();
    });
    return variables;
  }

  std::vector<Index> listed_variables() const {
    std::vector<Index> variables;
    const std::vector<std::string>& header = table_.header();
    for (const std::string& name : columns_.variables) {
      // Variables such as m and M differ in nothing but their letter case.
      const bool is_exact = std::ranges::count(header, name) == 1;
      variables.push_back(is_exact ? std::ranges::find(header, name) - header.begin()
                                   : table_.column(name));
    }
    return variables;
  }

  // Nothing if the variable is exact.
  std::optional<Index> column_of_errors(const std::string& variable, Index own) {
    if (const auto stated = entry_for(columns_.errors, variable)) {
      if (stated->is_text()) return table_.column(stated->name());
      if (stated->boolean()) throw stated->error("must name a column, or be false");
      return std::nullopt;
    }
    // Beside a column M, the errors of m must have its letter case.
    const bool has_twin =
        std::ranges::count(table_.header(), lower_case(name_of(own)), lower_case) > 1;
    if (columns_.in_formulas.contains(variable) && errors_in_cells(own)) return own;
    std::optional<Index> found;
    for (Index column = 0; column < width_ && columns_.in_formulas.contains(variable); ++column) {
      if (used_.contains(column) || is_in_formulas(column)) continue;
      const std::string& name = name_of(column);
      if (!names_errors_of(name, name_of(own))) continue;
      if (has_twin && !name.starts_with(name_of(own)) && !name.ends_with(name_of(own))) continue;
      if (found) {
        throw InputError::at(table_.source(),
                             "both {} and {} seem to hold the errors of {}; name one in \"errors\"",
                             name_of(*found), name_of(column), variable);
      }
      found = column;
    }
    if (!found || columns_.variables.empty()) return found;
    notes_.push_back(fmt::format(
        "The listed variable {0} is taken as exact. To use its errors, add errors.{0} = \"{1}\".",
        variable, name_of(*found)));
    return std::nullopt;
  }

  void read_errors(const std::string& variable, Index own) {
    const std::optional<Index> column = column_of_errors(variable, own);
    const std::optional<JobValue> shared = entry_for(columns_.shared, variable);
    if (!column && shared) throw shared->error("has no errors to share");
    if (!column) return;
    if (*column != own && !is_in_formulas(*column)) error_columns_.insert(*column);
    const std::optional<Vector> typed = *column == own ? errors_in_cells(own) : std::nullopt;
    const Vector sds = typed ? *typed : values_with_gaps(use(*column));
    for (Index row = 0; row < table_.rows(); ++row) {
      if (sds[row] < 0) throw table_.error(row, *column, "must not be negative");
    }
    if (shared && shared->is_text()) use(table_.column(shared->name()));
    add_variable_errors(table_, variable, own, sds, shared, inputs_.variables, notes_);
  }

  void name_points() {
    Index names = 0;
    while (names < width_ && !holds_names(names)) ++names;
    const std::vector<std::string> cells =
        names < width_ ? cells_of(names) : std::vector<std::string>(table_.rows());
    std::map<std::string_view, Index> counts;
    for (const std::string& cell : cells) ++counts[cell];
    for (Index row = 0; row < table_.rows(); ++row) {
      const std::string& cell = cells[row];
      const std::string number = fmt::format("point {}", row + 1);
      const bool is_alone = counts[cell] == 1;
      inputs_.point_names.push_back(
          cell.empty() ? number : (is_alone ? cell : fmt::format("{} ({})", cell, number)));
    }
  }

  // It may be an index that was saved with the table, and was never meant to be a variable.
  void note_idle_first(const std::vector<Index>& variables) {
    const auto needed =
        std::ranges::find_if(variables, [&](Index column) { return is_in_formulas(column); });
    if (needed == variables.begin() || needed == variables.end()) return;
    notes_.push_back(fmt::format("No formula uses the column {}, which x_min and x_max bound.",
                                 name_of(variables.front())));
  }

  void read_variables(const std::string& series) {
    const bool is_listed = !columns_.variables.empty();
    std::vector<Index> variables = is_listed ? listed_variables() : default_variables();
    std::vector<std::string> names = columns_.variables;
    for (std::size_t i = 0; i < variables.size(); ++i) {
      if (!is_listed) names.push_back(name_of(variables[i]));
      read_errors(names[i], variables[i]);
    }
    for (const std::optional<JobValue>& table : {columns_.errors, columns_.shared}) {
      if (table) require_variables(*table, names);
    }
    if (!is_listed) {
      std::erase_if(variables, [&](Index column) { return error_columns_.contains(column); });
      note_idle_first(variables);
    }
    average::Points& points = data_.points;
    points = {{}, {series}, Matrix::Zero(std::ssize(variables) + 1, table_.rows())};
    for (Index i = 0; i < std::ssize(variables); ++i) {
      const Index column = variables[i];
      points.variables.push_back(is_listed ? columns_.variables[i] : name_of(column));
      if (i == 0 || is_listed || is_in_formulas(column)) use(column);
      if (i > 0) {
        points.coordinates.row(i) = values_with_gaps(column);
        continue;
      }
      // The first variable says which candidates keep a point, so it can have no gaps.
      for (Index row = 0; row < table_.rows(); ++row) {
        points.coordinates(0, row) = number_at(row, column);
      }
    }
  }

  void note_unused_columns() {
    std::vector<std::string> unused;
    for (Index column = 0; column < width_; ++column) {
      // A first column may name or number the points, and an empty one holds nothing to use.
      const bool is_label = column == 0 && (holds_names(column) || name_of(column).empty());
      const bool is_empty = std::ranges::all_of(cells_of(column), &std::string::empty);
      if (used_.contains(column) || is_label || is_empty) continue;
      unused.push_back(name_of(column).empty() ? fmt::format("column {}", column + 1)
                                               : name_of(column));
    }
    if (unused.empty()) return;
    notes_.push_back(fmt::format("These columns are not used: {}.", fmt::join(unused, ", ")));
  }

  const Table& table_;
  const PointColumns& columns_;
  average::InputSpec& inputs_;
  std::vector<std::string>& notes_;
  Index width_;
  std::set<Index> used_;
  std::set<Index> error_columns_;
  average::MeanData data_;
};

}  // namespace

std::vector<std::string_view> PointColumns::known() const {
  std::vector<std::string_view> names = {mean, sd};
  names.insert(names.end(), variables.begin(), variables.end());
  return names;
}

average::MeanData read_points(const Table& table, const std::string& series,
                              const PointColumns& columns,
                              const std::optional<JobValue>& covariance, average::InputSpec& inputs,
                              std::vector<std::string>& notes) {
  return PointReader(table, columns, inputs, notes).read(series, covariance);
}

}  // namespace abic::io
