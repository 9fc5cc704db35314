// Finds the numbers, the names and the titles in the text of a table.
#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <span>

#include "abic/core/limits.h"
#include "abic/io/base/number_table.h"
#include "io/base/table_rows.h"

namespace abic::io {
namespace {

struct Layout {
  char separator = ',';
  // Columns [first_column, width) hold the numbers, from first_line on.
  Index first_line = 0;
  Index first_column = 0;
  Index width = 0;
  // A row whose last cells are empty has as many separators as the first row.
  Index typed_width = 0;
  bool has_row_names = false;
  std::vector<std::string> column_names;
};

Index usual_width(const std::vector<TableRow>& rows) {
  std::map<Index, Index> numbers_by_width;
  for (const TableRow& row : rows) numbers_by_width[row.width()] += row.numbers();
  const Index usual = std::ranges::max_element(numbers_by_width, {}, [](const auto& entry) {
                        return entry.second;
                      })->first;
  // The last columns may be empty in most rows, but then their separators are there.
  Index typed = limits::TABLE_COLUMNS;
  for (const TableRow& row : rows) {
    if (row.width() == usual && row.numbers() > 0) typed = std::min(typed, row.typed_width);
  }
  Index width = usual;
  for (const TableRow& row : rows) {
    const bool is_data = row.numbers() >= row.width() - row.margin() - 1;
    if (is_data && row.width() <= typed) width = std::max(width, row.width());
  }
  return width;
}

// A damaged row must count as data, or it would be passed over as a title.
std::vector<TableRow>::const_iterator first_data_row(const std::vector<TableRow>& rows,
                                                     Index width) {
  bool follows_header = false;
  for (auto row = rows.begin(); row != rows.end(); ++row) {
    const Index numbers = row->numbers();
    const bool is_mostly_numbers =
        numbers == row->width() - row->margin() || 2 * numbers >= std::max(width, row->width());
    if (is_mostly_numbers || (numbers > 0 && (row->width() == width || follows_header))) return row;
    const bool is_name_and_gaps = width > 1 && row->width() == 1 && row->typed_width >= width;
    if (follows_header && is_name_and_gaps) return row;
    follows_header = row->width() == width;
  }
  return rows.end();
}

// NumPy writes a header as a comment, and then the first row of data would be taken for it.
void refuse_numbers_in_comment(const std::vector<TableRow>& rows, const Layout& layout,
                               const std::string& file) {
  for (const TableRow& row : rows) {
    if (row.is_comment && row.line < layout.first_line && row.width() == layout.width &&
        row.numbers() == layout.width) {
      throw InputError::at(
          file_line(file, row.line),
          "is a comment that looks like the table's first row; remove the # or the line");
    }
  }
}

// Whether the column has text, and no number.
bool holds_names(std::span<const TableRow> rows, Index column) {
  bool has_text = false;
  for (const TableRow& row : rows) {
    if (row.width() <= column) return false;
    const std::string_view cell = row.cells[column];
    if (cell_number(cell) || cell_complex(cell)) return false;
    has_text = has_text || !is_gap(cell);
  }
  return has_text;
}

// Whether the column has a label, and below it rising whole numbers in rows of other numbers, as
// where "cfg" heads the numbers of the samples.
bool numbers_the_rows(std::span<const TableRow> rows, Index column) {
  constexpr std::size_t FEWEST_NUMBERED = 3;
  if (rows.size() <= FEWEST_NUMBERED || rows.front().width() <= column) return false;
  const std::string_view label = rows.front().cells[column];
  if (is_gap(label) || label.find_first_of("0123456789") != std::string_view::npos) return false;
  double last = -1;
  bool has_fraction = false;
  for (const TableRow& row : rows.subspan(1)) {
    const auto number = row.width() > column ? cell_number(row.cells[column]) : std::nullopt;
    if (!number || *number <= last || *number != std::round(*number)) return false;
    last = *number;
    const double value = cell_number(row.cells.back()).value_or(0);
    has_fraction = has_fraction || value != std::round(value);
  }
  return has_fraction;
}

Layout layout_of(const std::string& text, const std::string& file) {
  Layout layout;
  layout.separator = separator_of_numbers(text, file);
  const std::vector<TableRow> with_comments = TableRows(text, layout.separator, file).first_rows();
  std::vector<TableRow> rows;
  std::ranges::remove_copy_if(with_comments, std::back_inserter(rows), &TableRow::is_comment);
  layout.width = rows.empty() ? 0 : usual_width(rows);
  auto first = first_data_row(rows, layout.width);
  if (first == rows.end()) throw InputError::at(file, "has no row of numbers");

  Index margin = layout.width - 1;
  for (auto row = first; row != rows.end(); ++row) {
    margin = std::min(margin, row->margin());
  }
  const auto has_empty_corner = [&](const TableRow& row) {
    return row.width() == layout.width && row.margin() == margin + 1;
  };
  if (has_empty_corner(*first) && (first == rows.begin() || !has_empty_corner(first[-1]))) ++first;
  if (first == rows.end()) throw InputError::at(file, "has no row of numbers");
  const TableRow* above = first == rows.begin() ? nullptr : &first[-1];
  const std::span<const TableRow> data(first, rows.cend());
  layout.has_row_names = (above != nullptr && has_empty_corner(*above)) ||
                         holds_names(data, margin) || numbers_the_rows(data, margin);
  layout.first_line = first->line;
  layout.typed_width = std::max(first->typed_width, layout.width);
  layout.first_column = margin + (layout.has_row_names ? 1 : 0);

  const Index columns = layout.width - layout.first_column;
  if (columns < 1) throw InputError::at(file, "has no column of numbers");
  if (above != nullptr && (above->width() == layout.width || above->width() == columns + margin)) {
    std::transform(above->cells.end() - columns, above->cells.end(),
                   std::back_inserter(layout.column_names), cell_text);
  } else {
    refuse_numbers_in_comment(with_comments, layout, file);
  }
  return layout;
}

// No fewer than the table has.
Index most_rows(const std::string& text, Index columns, const std::string& file) {
  Index line_ends = std::ranges::count(text, '\n');
  if (text.find('\r') != std::string::npos) {
    for (std::size_t i = 0; i < text.size(); ++i) {
      line_ends += text[i] == '\r' && text[i + 1] != '\n';
    }
  }
  const Index rows = 1 + std::min(line_ends, std::ssize(text) / columns);
  require_few_numbers(rows * columns, file);
  return rows;
}

void require_shape(const TableRow& row, const Layout& layout, const std::string& file) {
  const bool ends_in_gaps = row.width() < layout.width && row.typed_width >= layout.typed_width;
  if (row.width() != layout.width && !ends_in_gaps) {
    throw InputError::at(file_line(file, row.line), "has {} cells, but the other rows have {}",
                         row.width(), layout.width);
  }
  if (const Index column = row.margin();
      column < layout.first_column - (layout.has_row_names ? 1 : 0)) {
    throw InputError::at(file_line(file, row.line),
                         "column {} is empty in the rows above, but not here", column + 1);
  }
}

void read_row(const TableRow& row, const Layout& layout, DecimalMarks& marks, NumberTable& table) {
  const Index i = std::ssize(table.lines);
  for (Index j = 0; j < table.values.cols(); ++j) {
    const Index column = layout.first_column + j;
    const auto complex = column < row.width() ? cell_complex(row.cells[column]) : std::nullopt;
    table.values(i, j) = complex ? complex->real() : marks.read(row, column, table.source);
    if (!complex) continue;
    if (table.imaginary.size() == 0) {
      table.imaginary.setZero(table.values.rows(), table.values.cols());
    }
    table.imaginary(i, j) = complex->imag();
  }
  if (layout.has_row_names) {
    table.row_names.push_back(cell_text(row.cells[layout.first_column - 1]));
  }
  table.lines.push_back(row.line);
}

}  // namespace

char separator_of_numbers(const std::string& text, const std::string& file) {
  char best = ',';
  std::size_t best_length = 0;
  for (const char separator : SEPARATORS) {
    std::size_t length = 0;
    for (const TableRow& row : TableRows(text, separator, file).first_rows()) {
      if (row.is_comment) continue;
      for (const std::string_view cell : row.cells) {
        // In a lone cell a comma is more likely the separator.
        if (row.width() == 1 && cell.find(',') != cell.npos) continue;
        if (cell_number(cell) || cell_complex(cell)) length += cell.size();
      }
    }
    if (length > best_length) {
      best = separator;
      best_length = length;
    }
  }
  return best;
}

void require_few_numbers(Index count, const std::string& file) {
  if (count <= limits::MATRIX_ENTRIES) return;
  throw InputError::at(file, "has more than {} numbers, the limit", limits::MATRIX_ENTRIES);
}

NumberTable parse_number_table(const std::string& text, const std::string& file) {
  Layout layout = layout_of(text, file);
  const Index columns = layout.width - layout.first_column;

  NumberTable table = {file};
  table.values.resize(most_rows(text, columns, file), columns);
  TableRows rows(text, layout.separator, file);
  DecimalMarks marks;
  for (TableRow row; rows.next(row);) {
    if (row.is_comment) rows.require_plain_comment(row, layout.width);
    if (row.is_comment || row.line < layout.first_line) continue;
    require_shape(row, layout, file);
    read_row(row, layout, marks, table);
  }
  marks.require_unambiguous(file, layout.separator);
  // A covariance may have a quantity of such a name, but then it heads a column too.
  if (table.row_names.size() > 1 &&
      std::ranges::count(layout.column_names, table.row_names.back()) == 0) {
    rows.require_no_summary(table.row_names.back(), table.lines.back());
  }
  table.values.conservativeResize(std::ssize(table.lines), columns);
  if (table.imaginary.size() > 0) table.imaginary.conservativeResize(table.values.rows(), columns);
  table.column_names = std::move(layout.column_names);
  table.file_columns.resize(columns);
  std::iota(table.file_columns.begin(), table.file_columns.end(), layout.first_column + 1);
  return table;
}

}  // namespace abic::io
