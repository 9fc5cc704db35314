#include "abic/io/formats/point_table.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "abic/average/parser.h"
#include "abic/core/names.h"
#include "abic/core/text.h"
#include "abic/io/base/cells.h"
#include "abic/io/base/symmetric_matrix.h"

namespace abic::io {
namespace {

// A column of standard errors agrees with a covariance if it is within this share of it.
constexpr double SD_ROUNDING = 0.05;

// Whether `name` is one of the usual names for the errors of `variable`.
bool names_errors_of(const std::string& name, const std::string& variable) {
  const std::string lower = lower_case(name), stem = lower_case(variable);
  for (const char* word : {"sd", "sdev", "std", "err", "error", "sigma", "unc"}) {
    for (const char* joint : {"_", " ", "-", ".", ""}) {
      if (lower == fmt::format("{}{}{}", stem, joint, word)) return true;
      if (lower == fmt::format("{}{}{}", word, joint, stem)) return true;
    }
  }
  return false;
}

class PointReader {
 public:
  PointReader(const Table& table, const PointColumns& columns, std::vector<std::string>& notes)
      : table_(table), columns_(columns), notes_(notes), width_(std::ssize(table.header())) {}

  average::MeanData read(const std::string& series, const std::optional<JobValue>& covariance) {
    average::require_few_points(table_.source(), table_.rows());
    data_.place = table_.source();
    data_.mean = values_with_gaps(use(table_.column(columns_.mean)));
    if (covariance) {
      read_covariance(*covariance);
    } else {
      read_sd(use(table_.column(columns_.sd)));
    }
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
    return std::ranges::count_if(cells_of(column),
                                 [](const auto& cell) { return cell_number(cell).has_value(); });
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
      values[row] = is_lacking ? NAN : table_.number(row, column);
      if (is_lacking) add_gap(row, column, "holds no finite number");
    }
    return values;
  }

  void add_gap(Index row, Index column, std::string_view cause) {
    data_.gaps.emplace(row, table_.error(row, column, cause).what());
  }

  void read_sd(Index column) {
    data_.sd = values_with_gaps(column);
    for (Index row = 0; row < table_.rows(); ++row) {
      if (data_.sd[row] < 0) throw table_.error(row, column, "must be positive");
      if (data_.sd[row] == 0) add_gap(row, column, "is zero, and must be positive");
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
      if (used_.contains(column) || !average::is_formula_name(name_of(column))) continue;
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

  // To pass over them would understate the errors of the result.
  void refuse_errors_of(Index variable) const {
    for (Index column = 0; column < width_; ++column) {
      if (used_.contains(column) || is_in_formulas(column)) continue;
      if (!names_errors_of(name_of(column), name_of(variable))) continue;
      throw InputError::at(
          table_.source(),
          "the column {0} seems to hold the errors of the variable {1}, which abic cannot use; to "
          "take {1} as exact, remove {0}, or list the \"variables\" without it",
          name_of(column), name_of(variable));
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
    const std::vector<Index> variables = is_listed ? listed_variables() : default_variables();
    for (const Index column : variables) {
      if (!is_listed && is_in_formulas(column)) refuse_errors_of(column);
    }
    if (!is_listed) note_idle_first(variables);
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
        points.coordinates(0, row) = table_.number(row, column);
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
  std::vector<std::string>& notes_;
  Index width_;
  std::set<Index> used_;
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
                              const std::optional<JobValue>& covariance,
                              std::vector<std::string>& notes) {
  return PointReader(table, columns, notes).read(series, covariance);
}

}  // namespace abic::io
