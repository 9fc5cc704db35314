#include <algorithm>
#include <map>

#include "abic/core/limits.h"
#include "abic/io/base/table.h"
#include "io/base/table_rows.h"

namespace abic::io {
namespace {

// The separator that leaves the most text inside numbers.
char separator_of(const std::string& text, const std::string& file) {
  char best = ',';
  std::size_t best_length = 0;
  for (const char separator : SEPARATORS) {
    std::size_t length = 0;
    for (const TableRow& row : TableRows(text, separator, file).first_rows()) {
      if (row.is_comment) continue;
      for (const std::string_view cell : row.cells) {
        // In a lone cell a comma is more likely the separator.
        if (!cell_number(cell) || (row.width() == 1 && cell.find(',') != cell.npos)) continue;
        length += cell.size();
      }
    }
    if (length > best_length) {
      best = separator;
      best_length = length;
    }
  }
  return best;
}

struct Layout {
  char separator = ',';
  // Columns [first_column, width) hold the numbers, from first_line on.
  Index first_line = 0;
  Index first_column = 0;
  Index width = 0;
  bool has_row_names = false;
  std::vector<std::string> column_names;
};

Index usual_width(const std::vector<TableRow>& rows) {
  std::map<Index, Index> numbers_by_width;
  for (const TableRow& row : rows) numbers_by_width[row.width()] += row.numbers();
  return std::ranges::max_element(numbers_by_width, {},
                                  [](const auto& entry) { return entry.second; })
      ->first;
}

Index empty_cells_before(const TableRow& row) {
  return std::ranges::find_if_not(row.cells, &std::string_view::empty) - row.cells.begin();
}

// A damaged row must count as data, or it would be passed over as a title.
std::vector<TableRow>::const_iterator first_data_row(const std::vector<TableRow>& rows,
                                                     Index width) {
  bool follows_header = false;
  for (auto row = rows.begin(); row != rows.end(); ++row) {
    const Index numbers = row->numbers();
    const bool is_mostly_numbers = numbers == row->width() - empty_cells_before(*row) ||
                                   2 * numbers >= std::max(width, row->width());
    if (is_mostly_numbers || (numbers > 0 && (row->width() == width || follows_header))) return row;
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

Layout layout_of(const std::string& text, const std::string& file) {
  Layout layout;
  layout.separator = separator_of(text, file);
  const std::vector<TableRow> with_comments = TableRows(text, layout.separator, file).first_rows();
  std::vector<TableRow> rows;
  std::ranges::remove_copy_if(with_comments, std::back_inserter(rows), &TableRow::is_comment);
  layout.width = rows.empty() ? 0 : usual_width(rows);
  auto first = first_data_row(rows, layout.width);
  if (first == rows.end()) throw InputError::at(file, "has no row of numbers");

  Index margin = layout.width - 1;
  for (auto row = first; row != rows.end(); ++row) {
    margin = std::min(margin, empty_cells_before(*row));
  }
  const auto has_empty_corner = [&](const TableRow& row) {
    return row.width() == layout.width && empty_cells_before(row) == margin + 1;
  };
  if (has_empty_corner(*first) && (first == rows.begin() || !has_empty_corner(first[-1]))) ++first;
  if (first == rows.end()) throw InputError::at(file, "has no row of numbers");
  const TableRow* above = first == rows.begin() ? nullptr : &first[-1];
  layout.has_row_names = (above != nullptr && has_empty_corner(*above)) ||
                         std::none_of(first, rows.cend(), [&](const TableRow& row) {
                           return row.width() <= margin || cell_number(row.cells[margin]);
                         });
  layout.first_line = first->line;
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
  const Index rows = 1 + std::min(line_ends, std::ssize(text) / (2 * columns));
  if (rows * columns > limits::MATRIX_ENTRIES) {
    throw InputError::at(file, "has more than {} numbers, the limit", limits::MATRIX_ENTRIES);
  }
  return rows;
}

void require_shape(const TableRow& row, const Layout& layout, const std::string& file) {
  if (row.width() != layout.width) {
    throw InputError::at(file_line(file, row.line), "has {} cells, but the other rows have {}",
                         row.width(), layout.width);
  }
  if (const Index column = empty_cells_before(row);
      column < layout.first_column - (layout.has_row_names ? 1 : 0)) {
    throw InputError::at(file_line(file, row.line),
                         "column {} is empty in the rows above, but not here", column + 1);
  }
}

}  // namespace

NumberTable read_number_table(const std::filesystem::path& path) {
  const std::string text = read_table_text(path);
  const std::string file = path.string();
  Layout layout = layout_of(text, file);
  const Index columns = layout.width - layout.first_column;

  NumberTable table;
  table.values.resize(most_rows(text, columns, file), columns);
  TableRows rows(text, layout.separator, file);
  DecimalMarks marks;
  for (TableRow row; rows.next(row);) {
    if (row.is_comment) rows.require_plain_comment(row, layout.width);
    if (row.is_comment || row.line < layout.first_line) continue;
    require_shape(row, layout, file);
    for (Index column = layout.first_column; column < layout.width; ++column) {
      const std::string_view cell = row.cells[column];
      const auto value = cell_number(cell);
      if (!value) {
        throw InputError::at(
            file_line(file, row.line), "column {} {}", column + 1,
            cell.empty() ? "is empty" : "must be a number, not " + quoted_cell(cell));
      }
      marks.see(cell, row.line, column);
      table.values(std::ssize(table.lines), column - layout.first_column) = *value;
    }
    if (layout.has_row_names) {
      table.row_names.push_back(cell_text(row.cells[layout.first_column - 1]));
    }
    table.lines.push_back(row.line);
  }
  marks.require_unambiguous(file, layout.separator);
  // A covariance may have a quantity of such a name, but then it heads a column too.
  if (table.row_names.size() > 1 &&
      std::ranges::count(layout.column_names, table.row_names.back()) == 0) {
    rows.require_no_summary(table.row_names.back(), table.lines.back());
  }
  table.values.conservativeResize(std::ssize(table.lines), columns);
  table.column_names = std::move(layout.column_names);
  return table;
}

SampleTable read_sample_table(const std::filesystem::path& path) {
  NumberTable table = read_number_table(path);
  Matrix& values = table.values;
  Vector x = values.row(0);
  // A first column without an x may number the samples, but it must not hide a point.
  for (std::size_t row = 0; row < table.row_names.size(); ++row) {
    const auto value = cell_number(table.row_names[row]);
    if (!value || *value == std::round(*value)) continue;
    throw InputError::at(file_line(path.string(), table.lines[row]),
                         "the first column holds values such as {}, but has no x above it",
                         quoted_cell(table.row_names[row]));
  }
  if (table.column_names.empty()) {
    std::copy(values.data() + x.size(), values.data() + values.size(), values.data());
    values.conservativeResize(values.rows() - 1, x.size());
  }
  for (Index column = 0; column < std::ssize(table.column_names); ++column) {
    const auto value = cell_number(table.column_names[column]);
    if (!value) {
      throw InputError::at(
          path.string(),
          "the row above line {} holds names such as {}; the table must begin with its x "
          "values, as numbers, and a title above them needs a # before it",
          table.lines.front(), quoted_cell(table.column_names[column]));
    }
    x[column] = *value;
  }
  return {std::move(x), std::move(values)};
}

}  // namespace abic::io
