#include "abic/io/base/table.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <cmath>

#include "abic/core/limits.h"
#include "abic/core/text.h"
#include "abic/io/base/job_value.h"
#include "abic/io/base/text_file.h"
#include "io/base/table_rows.h"

namespace abic::io {
namespace {

std::string column_key(std::string_view name) {
  std::string key = lower_case(name);
  std::replace_if(
      key.begin(), key.end(), [](char letter) { return letter == ' ' || letter == '-'; }, '_');
  return key;
}

struct Header {
  char separator = ',';
  TableRow row;
  Index matches = 0;
};

Header find_header(const std::string& text, const std::string& file,
                   const std::vector<std::string_view>& known_columns) {
  Header best;
  for (const char separator : SEPARATORS) {
    for (const TableRow& row : TableRows(text, separator, file).first_rows()) {
      const Index matches = std::ranges::count_if(known_columns, [&](std::string_view name) {
        return std::ranges::any_of(
            row.cells, [&](std::string_view cell) { return column_key(cell) == column_key(name); });
      });
      // NumPy writes its header as a comment, but a comment may also describe the header.
      const bool is_plainer = best.row.is_comment && !row.is_comment;
      if (matches > best.matches || (matches == best.matches && is_plainer)) {
        best = {separator, row, matches};
      }
    }
  }
  return best;
}

// A number's text gives the same bits when it is read again. NaN is an empty cell, as in pandas.
std::string text_of(const JobValue& cell) {
  if (cell.is_text()) return std::string(trimmed(cell.text()));
  const std::shared_ptr<const NumberArray> number = cell.array();
  if (!number->shape.empty() || !number->imaginary.empty()) {
    throw cell.error("must be one column of real numbers or of text");
  }
  return std::isnan(number->values[0]) ? "" : fmt::format("{}", number->values[0]);
}

}  // namespace

Table Table::read(const std::filesystem::path& path,
                  const std::vector<std::string_view>& known_columns) {
  const std::string text = read_table_text(path);
  Table table;
  table.source_ = path.string();
  const Header header = find_header(text, table.source_, known_columns);
  if (header.matches == 0) {
    throw InputError::at(table.source_, "has no header row that names its columns, such as {}",
                         fmt::join(known_columns, ", "));
  }
  const Index width = header.row.width();
  table.header_line_ = header.row.line;
  std::ranges::transform(header.row.cells, std::back_inserter(table.header_), cell_text);

  // This refuses two columns of one name.
  for (const std::string_view name : known_columns) table.find_column(name);
  TableRows rows(text, header.separator, table.source_);
  DecimalMarks marks;
  for (TableRow row; rows.next(row);) {
    if (row.line == header.row.line || row.cells == header.row.cells) continue;
    if (row.is_comment) {
      rows.require_plain_comment(row, width);
      continue;
    }
    if (row.line < header.row.line) {
      if (row.width() < width || row.numbers() < 2) continue;
      throw InputError::at(file_line(table.source_, row.line),
                           "looks like a row of data, but is above the header in line {}",
                           header.row.line);
    }
    // Blanks cannot mark an empty cell, so there a short row is as doubtful as a long one.
    if (row.width() > width || (row.width() < width && header.separator == ' ')) {
      throw InputError::at(
          file_line(table.source_, row.line),
          "has {} cells, but the header has {}; a cell that holds the separator needs "
          "quotes",
          row.width(), width);
    }
    if (table.rows() == limits::TABLE_ROWS) {
      throw InputError::at(table.source_, "has more than {} rows, the limit", limits::TABLE_ROWS);
    }
    std::vector<std::string> cells;
    for (Index column = 0; column < row.width(); ++column) {
      const std::string_view cell = row.cells[column];
      if (cell_number(cell)) marks.see(cell, row.line, column);
      cells.push_back(cell_text(cell));
    }
    table.rows_.push_back({row.line, std::move(cells)});
  }
  table.doubtful_marks_ = marks.doubtful(header.separator);
  if (table.rows_.empty()) throw InputError::at(table.source_, "has no rows below its header");
  rows.require_no_summary(table.text(table.rows() - 1, 0), table.rows_.back().line);
  return table;
}

Table Table::read(const JobValue& value, const std::vector<std::string_view>& known_columns) {
  if (value.is_text()) return read(value.path(), known_columns);
  if (value.is_table()) return of_columns(value);
  throw value.error(fmt::format("must be a file's name, or a table of named columns such as {}",
                                fmt::join(known_columns, ", ")));
}

Table Table::of_columns(const JobValue& columns) {
  Table table;
  table.source_ = source_of(columns);
  table.doubtful_marks_ = ",";
  for (const auto& [name, column] : columns.entries()) {
    const JobValue::List cells = column.items();
    if (std::ssize(cells) > limits::TABLE_ROWS) {
      throw column.error(fmt::format("has more than {} values, the limit", limits::TABLE_ROWS));
    }
    if (table.header_.empty()) table.rows_.resize(cells.size());
    if (std::ssize(cells) != table.rows()) {
      throw column.error(fmt::format("has {} values, but \"{}\" has {}", cells.size(),
                                     table.header_.front(), table.rows()));
    }
    table.header_.push_back(name);
    for (Index row = 0; row < table.rows(); ++row) {
      table.rows_[row].cells.push_back(text_of(cells[row]));
    }
  }
  if (table.rows_.empty()) throw columns.error("has no rows");
  return table;
}

Index Table::columns_found(const std::filesystem::path& path,
                           const std::vector<std::string_view>& known_columns) {
  return find_header(read_table_text(path), path.string(), known_columns).matches;
}

std::optional<Index> Table::find_column(std::string_view name) const {
  const auto matches = [key = column_key(name)](const std::string& cell) {
    return column_key(cell) == key;
  };
  if (std::ranges::count_if(header_, matches) > 1) {
    throw InputError::at(header_place(), "two columns are named {}", name);
  }
  const auto found = std::ranges::find_if(header_, matches);
  if (found == header_.end()) return std::nullopt;
  return found - header_.begin();
}

Index Table::column(std::string_view name) const {
  if (const auto found = find_column(name)) return *found;
  throw InputError::at(header_place(), "no column is named {}; the header has {}", name,
                       fmt::join(header_, ", "));
}

const std::string& Table::text(Index row, Index column) const {
  static const std::string empty;
  const auto& cells = rows_[row].cells;
  return column < std::ssize(cells) ? cells[column] : empty;
}

double Table::number(Index row, Index column) const {
  const std::string& cell = text(row, column);
  if (const auto value = cell_number(cell)) {
    if (may_hold_thousands(cell, doubtful_marks_)) throw error(row, column, doubt_about(cell));
    return *value;
  }
  throw error(row, column,
              cell.empty() ? "is empty" : "must be a number, not " + quoted_cell(cell));
}

std::string Table::place(Index row) const {
  if (header_line_ == 0) return fmt::format("{}, row [{}]", source_, row);
  return file_line(source_, rows_[row].line);
}

std::string Table::header_place() const {
  return header_line_ == 0 ? source_ : file_line(source_, header_line_);
}

InputError Table::error(Index row, Index column, std::string_view cause) const {
  return InputError::at(place(row), "column {} ({}) {}", column + 1, header_[column], cause);
}

void TableWriter::begin_cell() {
  if (std::exchange(row_has_cells_, true)) text_ += ',';
}

void TableWriter::add_text(std::string_view text) {
  begin_cell();
  const bool is_formula =
      trimmed(text).find_first_of("=+-@") == 0 || text.find_first_of("\t\r") == 0;
  const std::string cell = fmt::format("{}{}", is_formula ? "'" : "", text);
  const bool is_plain = cell.find_first_of(",;\t\"\r\n#") == std::string::npos;
  text_ += is_plain ? cell : fmt::format("\"{}\"", boost::replace_all_copy(cell, "\"", "\"\""));
}

void TableWriter::add_number(double number) {
  begin_cell();
  if (!std::isnan(number)) fmt::format_to(std::back_inserter(text_), "{}", number);
}

void TableWriter::end_row() {
  text_ += '\n';
  row_has_cells_ = false;
}

}  // namespace abic::io
