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

// A table whose header names its columns. Names match in any letter case, and a blank or a hyphen
// counts as an underscore.
class Table {
 public:
  // The header is the row that holds the most of `known_columns`. Other columns are allowed.
  static Table read(const std::filesystem::path& path,
                    const std::vector<std::string_view>& known_columns);
  // How many of them that header has.
  static Index columns_found(const std::filesystem::path& path,
                             const std::vector<std::string_view>& known_columns);

  // As written.
  const std::vector<std::string>& header() const { return header_; }
  std::optional<Index> find_column(std::string_view name) const;
  Index column(std::string_view name) const;

  // At least one.
  Index rows() const { return static_cast<Index>(rows_.size()); }
  const std::string& text(Index row, Index column) const;
  // Finite.
  double number(Index row, Index column) const;

  // As in "table.csv:12".
  std::string place(Index row) const;
  // To throw: the place, the column and then `cause`, which reads on as in "must be positive".
  InputError error(Index row, Index column, std::string_view cause) const;

 private:
  struct Row {
    Index line;
    std::vector<std::string> cells;
  };

  std::string file_;
  Index header_line_ = 0;
  std::vector<std::string> header_;
  std::vector<Row> rows_;
};

// Rows of numbers. Each list of names is empty if the file gives none.
struct NumberTable {
  std::vector<std::string> row_names;
  std::vector<std::string> column_names;
  Matrix values;
  // The file's line for each row.
  std::vector<Index> lines;
};

// The first row holds names if it has no numbers or an empty first cell. The first column holds
// names if it has no numbers or an empty first cell.
NumberTable read_number_table(const std::filesystem::path& path);

// A first row of x values, and then one sample to a row. Names in a first column are passed over.
struct SampleTable {
  Vector x;
  Matrix samples;
};

SampleTable read_sample_table(const std::filesystem::path& path);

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
