#include "io/base/table_rows.h"

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <boost/spirit/home/x3.hpp>
#include <cmath>

#include "abic/core/error.h"
#include "abic/core/interruption.h"
#include "abic/core/limits.h"
#include "abic/core/text.h"

namespace abic::io {
namespace {

namespace x3 = boost::spirit::x3;

// Calls `take` with each cell of one row. A quote counts only where it encloses a whole cell.
template <class Separator, class Padding, class Take>
void parse_cells(const char*& position, const char* end, Separator separator, Padding padding,
                 Take take) {
  const auto keep = [&](auto& context) {
    take(std::string_view(x3::_attr(context).begin(), x3::_attr(context).end()));
  };
  const auto cell_end = separator | '\n' | '\r' | x3::eoi;
  const auto inside_quotes = *(~x3::char_('"') | "\"\"");
  const auto quoted = &('"' >> inside_quotes >> '"' >> *padding >> cell_end) >> '"' >>
                      x3::raw[inside_quotes][keep] >> '"' >> *padding;
  const auto bare = x3::raw[*(x3::char_ - cell_end)][keep];
  x3::parse(position, end, x3::omit[(*padding >> (quoted | bare)) % separator]);
}

// A spreadsheet's #N/A begins no comment.
bool begins_comment(std::string_view text) {
  return text.starts_with('#') && !is_gap(text.substr(0, text.find_first_of(",; \t\r\n")));
}

}  // namespace

Index TableRow::margin() const {
  return std::ranges::find_if_not(cells, &std::string_view::empty) - cells.begin();
}

Index TableRow::numbers() const {
  Index finite = 0, gaps = 0;
  bool has_text = false;
  const Index first = margin();
  for (Index column = first; column < width(); ++column) {
    const std::string_view cell = cells[column];
    if (cell.empty()) continue;
    if (cell_number(cell) || cell_complex(cell)) {
      ++finite;
    } else if (is_gap(cell)) {
      ++gaps;
    } else if (column > first) {
      has_text = true;
    }
  }
  return has_text ? finite : finite + gaps;
}

TableRows::TableRows(std::string_view text, char separator, std::string file)
    : rest_(text), separator_(separator), file_(std::move(file)) {}

void TableRows::split(TableRow& row) {
  const auto take = [&](std::string_view cell) {
    if (row.width() > limits::TABLE_COLUMNS) {
      throw InputError::at(file_line(file_, row.line), "has more than {} columns, the limit",
                           limits::TABLE_COLUMNS);
    }
    row.cells.push_back(trimmed(cell));
  };
  const char* position = rest_.data();
  const char* const end = position + rest_.size();
  if (separator_ == ' ') {
    x3::parse(position, end, *(x3::lit(' ') | '\t'));
    parse_cells(position, end, +(x3::lit(' ') | '\t'), x3::eps(false), take);
  } else {
    parse_cells(position, end, x3::lit(separator_), x3::lit(' '), take);
  }
  line_ += 1 + std::count(rest_.data(), position, '\n');
  x3::parse(position, end, x3::eol);
  rest_ = {position, end};
}

bool TableRows::next(TableRow& row) {
  throw_if_stopped();
  while (!rest_.empty()) {
    row.line = line_;
    row.cells.clear();
    const std::size_t start = rest_.find_first_not_of(' ');
    row.is_comment = start != std::string_view::npos && begins_comment(rest_.substr(start));
    if (row.is_comment) rest_.remove_prefix(start + 1);
    row.hash_touches_text = row.is_comment && !trimmed(rest_.substr(0, 1)).empty();
    split(row);
    row.typed_width = row.width();
    while (!row.cells.empty() && row.cells.back().empty()) row.cells.pop_back();
    // Blanks cannot mark an empty cell.
    if (separator_ == ' ') row.typed_width = row.width();
    if (!row.cells.empty()) return true;
  }
  return false;
}

std::vector<TableRow> TableRows::first_rows() const {
  // Very wide rows show their layout soon enough.
  constexpr Index ENOUGH_CELLS = 100'000;
  TableRows rest = *this;
  std::vector<TableRow> rows;
  std::size_t count = 0;
  Index cells = 0;
  for (TableRow row;
       count < LAYOUT_ROWS && (cells < ENOUGH_CELLS || count < 6) && rest.next(row);) {
    if (row.is_comment && rows.size() > 2 * LAYOUT_ROWS) continue;
    count += row.is_comment ? 0 : 1;
    cells += row.width();
    rows.push_back(row);
  }
  return rows;
}

void TableRows::require_plain_comment(const TableRow& row, Index width) const {
  if (row.hash_touches_text && row.width() == width && row.numbers() > 0) {
    throw InputError::at(
        file_line(file_, row.line),
        "starts with # but looks like a row of data; put a blank after the # to make it a "
        "comment, or quote the first cell to keep it");
  }
}

void TableRows::require_no_summary(std::string_view name, Index line) const {
  const std::string word = lower_case(name.substr(0, name.find(':')));
  if (word == "total" || word == "sum" || word == "mean" || word == "average") {
    throw InputError::at(
        file_line(file_, line),
        "the last row, {}, looks like a summary of the others; remove it, or give it "
        "another name if it is data",
        quoted_cell(name));
  }
}

std::string cell_text(std::string_view cell) {
  return boost::replace_all_copy(std::string(cell), "\"\"", "\"");
}

bool may_hold_thousands(std::string_view number, std::string_view marks) {
  const std::size_t mark = number.find_first_of(marks), first = number.find_first_not_of("+-");
  if (mark == std::string_view::npos || mark + 4 != number.size()) return false;
  return mark > first && mark <= first + 3 && number[first] != '0' &&
         number.find_first_of("eEdD") == std::string_view::npos;
}

std::string doubt_about(std::string_view number) {
  return fmt::format(
      "is {}, whose mark may set off decimals or thousands; write every number with a decimal "
      "point and no other mark",
      number);
}

void DecimalMarks::see(std::string_view number, Index line, Index column) {
  const auto found = std::find_if(number.begin(), number.end(),
                                  [](char letter) { return letter == '.' || letter == ','; });
  if (found == number.end()) return;
  Mark& mark = *found == '.' ? point_ : comma_;
  if (mark.is_decimal) return;
  if (!may_hold_thousands(number, ".,")) {
    mark.is_decimal = true;
  } else if (mark.doubtful.empty()) {
    mark = {std::string(number), line, column};
  }
}

double DecimalMarks::read(const TableRow& row, Index column, const std::string& file) {
  const std::string_view cell = column < row.width() ? row.cells[column] : "";
  if (const std::optional<double> number = cell_number(cell)) {
    see(cell, row.line, column);
    return *number;
  }
  if (is_gap(cell)) return NAN;
  throw InputError::at(file_line(file, row.line), "column {} must be a number, not {}", column + 1,
                       quoted_cell(cell));
}

std::string DecimalMarks::doubtful(char separator) const {
  const auto is_open = [](const Mark& mark) { return !mark.is_decimal && !mark.doubtful.empty(); };
  const auto is_used = [](const Mark& mark) { return mark.is_decimal || !mark.doubtful.empty(); };
  // A mark that stands alone has its customary meaning. That of a comma depends on the separator.
  std::string marks;
  if (is_open(comma_) && (is_used(point_) || separator != ';')) marks += ',';
  if (is_open(point_) && is_used(comma_)) marks += '.';
  return marks;
}

void DecimalMarks::require_unambiguous(const std::string& file, char separator) const {
  const std::string marks = doubtful(separator);
  if (marks.empty()) return;
  const Mark& mark = marks.front() == ',' ? comma_ : point_;
  throw InputError::at(file_line(file, mark.line), "column {} {}", mark.column + 1,
                       doubt_about(mark.doubtful));
}

}  // namespace abic::io
