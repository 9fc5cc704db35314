#include "abic/io/base/number_table.h"

#include <fmt/format.h>

#include <cmath>

#include "abic/core/matrix_checks.h"
#include "abic/core/text.h"
#include "abic/io/base/job_value.h"
#include "abic/io/base/text_file.h"

namespace abic::io {
namespace {

constexpr std::string_view NOT_FINITE = "holds no finite number";

NumberTable table_of_array(const JobValue& value) {
  const std::shared_ptr<const NumberArray> array = value.array();
  const Shape& shape = array->shape;
  if (shape.empty() || shape.size() > 2 || array->values.empty()) {
    throw value.error(
        fmt::format("must be a file's name or rows of numbers, but is {}", shape_text(shape)));
  }
  const Index rows = shape.size() == 2 ? shape.front() : 1;
  NumberTable table = {source_of(value), Matrix::Map(array->values.data(), rows, shape.back())};
  if (!array->imaginary.empty()) {
    table.imaginary = Matrix::Map(array->imaginary.data(), rows, shape.back());
  }
  return table;
}

NumberTable table_of_columns(const JobValue& value) {
  NumberTable table = {source_of(value)};
  std::vector<std::shared_ptr<const NumberArray>> columns;
  const JobValue::Table entries = value.entries();
  const Index rows = entries.empty() ? 0 : std::ssize(entries.front().second.items());
  for (const auto& [name, column] : entries) {
    const JobValue::List cells = column.items();
    if (std::ssize(cells) != rows) {
      throw column.error(fmt::format("has {} values, but \"{}\" has {}", cells.size(),
                                     entries.front().first, rows));
    }
    if (rows > 0 && cells.front().is_text() && table.row_names.empty()) {
      for (const JobValue& cell : cells) table.row_names.push_back(cell.text());
      continue;
    }
    columns.push_back(column.array());
    if (columns.back()->shape.size() > 1) throw column.error("must be one column of numbers");
    table.column_names.push_back(name);
  }
  if (rows == 0 || columns.empty()) throw value.error("has no numbers");
  table.values.resize(rows, std::ssize(columns));
  for (Index column = 0; column < table.values.cols(); ++column) {
    table.values.col(column) = Vector::Map(columns[column]->values.data(), rows);
  }
  return table;
}

NumberTable real_and_finite(NumberTable table) {
  table.require_real();
  table.require_finite();
  return table;
}

}  // namespace

InputError NumberTable::error(Index row, Index column, std::string_view cause) const {
  if (lines.empty()) return InputError::at(source, "entry [{}, {}] {}", row, column, cause);
  return InputError::at(file_line(source, lines[row]), "column {} {}", file_columns[column], cause);
}

Gaps NumberTable::gaps_by_column() const {
  Gaps gaps;
  if (!first_not_finite(values)) return gaps;
  for (Index row = 0; row < values.rows(); ++row) {
    for (Index column = 0; column < values.cols(); ++column) {
      if (std::isfinite(values(row, column)) || gaps.contains(column)) continue;
      gaps[column] = error(row, column, NOT_FINITE).what();
    }
  }
  return gaps;
}

void NumberTable::require_real() const {
  if (imaginary.size() > 0) throw InputError::at(source, "must hold real numbers, not complex");
}

void NumberTable::require_finite() const {
  if (const auto gap = first_not_finite(values)) throw error(gap->row, gap->column, NOT_FINITE);
}

NumberTable read_number_table(const std::filesystem::path& path) {
  return real_and_finite(parse_number_table(read_table_text(path), path.string()));
}

NumberTable read_number_table(const JobValue& value) {
  if (value.is_text()) return read_number_table(value.path());
  return real_and_finite(number_table_of(value));
}

NumberTable number_table_of(const JobValue& arrays) {
  return arrays.is_table() ? table_of_columns(arrays) : table_of_array(arrays);
}

std::string source_of(const JobValue& value) {
  if (value.is_text()) return value.path().string();
  // An error with no cause is just the place and the key.
  return std::string(trimmed(value.error("").what()));
}

}  // namespace abic::io
