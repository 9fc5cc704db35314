// One triangle of a symmetric matrix. Whether the other is padded with empty cells or left out, it
// shows in this: down to the file's end, each row has one filled cell more than the row before it,
// or each has one fewer.
#include <algorithm>
#include <numeric>

#include "abic/core/names.h"
#include "io/base/table_rows.h"

namespace abic::io {
namespace {

struct RowCounts {
  Index line = 0;
  Index filled = 0;
  Index numbers = 0;
};

Index filled_cells(const TableRow& row) {
  return row.width() - std::ranges::count(row.cells, std::string_view());
}

// The first rows tell, so that a full table is not read twice.
bool may_be_triangle(const TableRows& rows) {
  std::vector<TableRow> first = rows.first_rows();
  std::erase_if(first, [](const TableRow& row) { return row.is_comment; });
  if (first.size() < 2) return false;
  return std::abs(filled_cells(first.back()) - filled_cells(first[first.size() - 2])) == 1;
}

struct Triangle {
  bool is_lower = false;
  bool has_row_names = false;
  Index size = 0;
  Index first_line = 0;
  // The line of the columns' names, or 0.
  Index header_line = 0;
};

std::optional<Triangle> find_triangle(TableRows rows) {
  std::vector<RowCounts> counts;
  for (TableRow row; rows.next(row);) {
    if (!row.is_comment) counts.push_back({row.line, filled_cells(row), row.numbers()});
  }
  const Index last = std::ssize(counts) - 1;
  const Index step = counts[last].filled - counts[last - 1].filled;
  if (std::abs(step) != 1) return std::nullopt;
  Index first = last;
  for (; first > 0 && counts[first].filled - counts[first - 1].filled == step; --first) {
    // A row without numbers is a title or a header, unless it is a name and one damaged value.
    const bool is_damaged_tip = step > 0 && counts[first - 1].filled == 2;
    if (counts[first - 1].numbers == 0 && !is_damaged_tip) break;
  }
  const Index shortest = std::min(counts[first].filled, counts[last].filled);
  if (first == last || shortest > 2) return std::nullopt;
  Triangle triangle = {step > 0, shortest == 2, last - first + 1, counts[first].line};

  Index titles = first;
  const Index header_cells = first > 0 ? counts[first - 1].filled : 0;
  // A header has no number in its corner, unlike the first row of a square that has lost a cell.
  if (header_cells > triangle.size && counts[first - 1].numbers == header_cells)
    return std::nullopt;
  if (header_cells == triangle.size || header_cells == triangle.size + 1) {
    triangle.header_line = counts[--titles].line;
  }
  for (Index row = 0; row < titles; ++row) {
    const bool may_be_data = 2 * counts[row].numbers > counts[row].filled;
    if (may_be_data) return std::nullopt;
  }
  return triangle;
}

// Numbers may serve as names, but only if rows and columns agree on them. Otherwise they are more
// likely the values of a table that has lost some cells.
bool has_credible_names(const NumberTable& table) {
  const auto has_number = [](const std::vector<std::string>& names) {
    return std::ranges::any_of(names,
                               [](const auto& name) { return cell_number(name).has_value(); });
  };
  if (has_number(table.row_names) && table.column_names.empty()) return false;
  if (has_number(table.row_names) && has_number(table.column_names)) {
    return table.row_names == table.column_names;
  }
  return true;
}

// Otherwise the mirror image of a cell would lie elsewhere.
void require_one_order(const NumberTable& table) {
  if (table.row_names == table.column_names) return;
  const NameMatch match =
      with_place(table.source, [&] { return match_names(table.row_names, table.column_names); });
  if (!match.absent.empty() || std::ranges::is_sorted(match.positions)) return;
  throw InputError::at(table.source,
                       "is a triangle, but has its columns in another order than its rows");
}

}  // namespace

std::optional<NumberTable> parse_triangle(const std::string& text, const std::string& file) {
  const char separator = separator_of_numbers(text, file);
  TableRows rows(text, separator, file);
  if (!may_be_triangle(rows)) return std::nullopt;
  const std::optional<Triangle> triangle = find_triangle(rows);
  if (!triangle) return std::nullopt;
  const Index size = triangle->size;
  require_few_numbers(size * size, file);

  NumberTable table = {file, Matrix(size, size)};
  DecimalMarks marks;
  for (TableRow row; rows.next(row);) {
    if (row.line == triangle->header_line) {
      std::transform(row.cells.end() - size, row.cells.end(),
                     std::back_inserter(table.column_names), cell_text);
    }
    if (row.is_comment || row.line < triangle->first_line) continue;
    const Index i = std::ssize(table.lines);
    table.lines.push_back(row.line);
    if (triangle->has_row_names) table.row_names.push_back(cell_text(row.cells[row.margin()]));
    const Index count = triangle->is_lower ? i + 1 : size - i;
    for (Index k = 0; k < count; ++k) {
      const Index j = triangle->is_lower ? k : i + k;
      const double value = marks.read(row, row.width() - count + k, file);
      table.values(i, j) = table.values(j, i) = value;
    }
  }
  if (!has_credible_names(table)) return std::nullopt;
  require_one_order(table);
  marks.require_unambiguous(file, separator);
  table.file_columns.resize(size);
  std::iota(table.file_columns.begin(), table.file_columns.end(), triangle->has_row_names ? 2 : 1);
  return table;
}

}  // namespace abic::io
