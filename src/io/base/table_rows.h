// What the readers of tables share: splitting text into cells, and cells into numbers.
#pragma once

#include <array>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "abic/core/matrix.h"

namespace abic::io {

// In order of preference. A blank stands for any run of blanks and tabs.
inline constexpr std::array<char, 4> SEPARATORS = {'\t', ';', ',', ' '};

// A table's layout is judged from this many rows.
inline constexpr std::size_t LAYOUT_ROWS = 60;

struct TableRow {
  Index line = 0;
  // Without their quotes and padding, and without the empty ones at the end. Never none.
  std::vector<std::string_view> cells;
  // The # is not part of the first cell.
  bool is_comment = false;
  // "#3" may be a name, unlike "# 3".
  bool hash_touches_text = false;

  Index width() const { return static_cast<Index>(cells.size()); }
  Index numbers() const;
};

std::string read_table_text(const std::filesystem::path& path);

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
// The start of a cell, for a message.
std::string quoted_cell(std::string_view cell);

// It may have a decimal comma, a typeset minus or Fortran's D for an exponent.
std::optional<double> cell_number(std::string_view cell);

// Watches the numbers of one table for marks that may separate thousands, as in 1,234.
class DecimalMarks {
 public:
  void see(std::string_view number, Index line, Index column);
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

}  // namespace abic::io
