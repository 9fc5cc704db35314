// Tables as people and spreadsheets save them: separated by commas, semicolons, tabs or blanks,
// with decimal points or commas, quotes, empty rows and columns, titles above and # comments.
// A row that could be data is never skipped. Every error names the file, the line and the column.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "abic/core/error.h"
#include "abic/core/matrix.h"

namespace abic::io {

class JobValue;

// A table whose header names its columns. Names match in any letter case, and a blank or a hyphen
// counts as an underscore.
class Table {
 public:
  // The header is the row that holds the most of `known_columns`. Other columns are allowed.
  static Table read(const std::filesystem::path& path,
                    const std::vector<std::string_view>& known_columns);
  // The same from a file's name, or from a job's own table of columns, which are lists or arrays.
  static Table read(const JobValue& value, const std::vector<std::string_view>& known_columns);
  // How many of the known columns a file's header has.
  static Index columns_found(const std::filesystem::path& path,
                             const std::vector<std::string_view>& known_columns);

  // The file, or the place and the key of the columns.
  const std::string& source() const { return source_; }
  // The names of the columns, as written.
  const std::vector<std::string>& header() const { return header_; }
  std::optional<Index> find_column(std::string_view name) const;
  Index column(std::string_view name) const;

  // A table has at least one row.
  Index rows() const { return static_cast<Index>(rows_.size()); }
  const std::string& text(Index row, Index column) const;
  // Throws unless the cell holds a finite number.
  double number(Index row, Index column) const;

  // As in "table.csv:12". The rows of a job's own columns count from 0.
  std::string place(Index row) const;
  // To throw: the place, the column and then `cause`, which reads on as in "must be positive".
  InputError error(Index row, Index column, std::string_view cause) const;

 private:
  struct Row {
    Index line = 0;
    std::vector<std::string> cells;
  };

  static Table of_columns(const JobValue& columns);
  std::string header_place() const;

  std::string source_;
  // It is 0 if the source is not a file.
  Index header_line_ = 0;
  // The marks, of point and comma, that may set off thousands here.
  std::string doubtful_marks_;
  std::vector<std::string> header_;
  std::vector<Row> rows_;
};

// Builds comma-separated text, for a spreadsheet to open.
class TableWriter {
 public:
  // Text that a spreadsheet would take for a formula gets an apostrophe before it.
  void add_text(std::string_view text);
  // In full precision. NaN leaves the cell empty.
  void add_number(double number);
  void end_row();

  const std::string& text() const { return text_; }

 private:
  void begin_cell();

  std::string text_;
  bool row_has_cells_ = false;
};

}  // namespace abic::io
