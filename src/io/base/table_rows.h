// What the readers of tables share: splitting text into rows and cells.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "abic/core/matrix.h"
#include "abic/io/base/cells.h"
#include "abic/io/base/number_table.h"

namespace abic::io {

// In order of preference. A blank stands for any run of blanks and tabs.
inline constexpr std::array<char, 4> SEPARATORS = {'\t', ';', ',', ' '};

// A table's layout is judged from this many rows.
inline constexpr std::size_t LAYOUT_ROWS = 60;

struct TableRow {
  Index line = 0;
  // Without their quotes and padding, and without the empty ones at the end. Never none.
  std::vector<std::string_view> cells;
  // With the empty cells at the end.
  Index typed_width = 0;
  // The # is not part of the first cell.
  bool is_comment = false;
  // "#3" may be a name, unlike "# 3".
  bool hash_touches_text = false;

  Index width() const { return static_cast<Index>(cells.size()); }
  // The empty cells before the first that is filled.
  Index margin() const;
  // The cells that hold a number. NaN and its like count too, in a row that has no other text but
  // its name.
  Index numbers() const;
};

// The rows that are not empty.
class TableRows {
 public:
  TableRows(std::string_view text, char separator, std::string file);

  // False at the end.
  bool next(TableRow& row);
  // Up to LAYOUT_ROWS that are not comments, with the comments among them.
  std::vector<TableRow> first_rows() const;
  // Throws if this comment could be a row of a table of this width.
  void require_plain_comment(const TableRow& row, Index width) const;
  // Throws if a table's last row, with this name, is a spreadsheet's sum or mean of the others.
  void require_no_summary(std::string_view name, Index line) const;

 private:
  void split(TableRow& row);

  std::string_view rest_;
  char separator_;
  std::string file_;
  Index line_ = 1;
};

// A cell's text, with its doubled quotes made single.
std::string cell_text(std::string_view cell);

// Whether the number's point or comma is one of `marks`, and stands as in 1,234 but not 0,123.
bool may_hold_thousands(std::string_view number, std::string_view marks);
// The cause with which such a number is refused.
std::string doubt_about(std::string_view number);

// Watches the numbers of one table for marks that may separate thousands, as in 1,234.
class DecimalMarks {
 public:
  void see(std::string_view number, Index line, Index column);
  // Sees a cell and gives its number, or NaN for a gap. Throws InputError for other text.
  double read(const TableRow& row, Index column, const std::string& file);

  // The marks, of point and comma, whose meaning the table leaves open.
  std::string doubtful(char separator) const;
  void require_unambiguous(const std::string& file, char separator) const;

 private:
  struct Mark {
    // The first number that can be read in two ways, and its place.
    std::string doubtful;
    Index line = 0;
    Index column = 0;
    bool is_decimal = false;
  };

  Mark point_;
  Mark comma_;
};

// The separator that leaves the most text inside numbers.
char separator_of_numbers(const std::string& text, const std::string& file);
void require_few_numbers(Index count, const std::string& file);

// The whole matrix, if the text is one triangle of it, with the diagonal. It may have gaps.
std::optional<NumberTable> parse_triangle(const std::string& text, const std::string& file);

}  // namespace abic::io
