// Rows of numbers with optional names, from a text file in the forms of table.h or from a job's
// own arrays.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "abic/core/error.h"
#include "abic/core/matrix.h"

namespace abic::io {

class JobValue;

// A message for each column or row that lacks a number, which names the first such cell.
using Gaps = std::map<Index, std::string>;

struct NumberTable {
  // The file or the array, to begin a message.
  std::string source;
  Matrix values = {};
  // The imaginary parts. It is empty unless the numbers are complex.
  Matrix imaginary = {};
  // Each list of names is empty if none are given.
  std::vector<std::string> row_names = {};
  std::vector<std::string> column_names = {};
  // Where a text file has each row and each column, from 1. Arrays have neither list.
  std::vector<Index> lines = {};
  std::vector<Index> file_columns = {};

  // To throw: the cell's place and then `cause`, which reads on as in "must be positive".
  InputError error(Index row, Index column, std::string_view cause) const;
  Gaps gaps_by_column() const;
  void require_real() const;
  void require_finite() const;
};

// A table of real, finite numbers.
NumberTable read_number_table(const std::filesystem::path& path);
// The same from a file's name, an array, or a table of named columns, of which one of text may name
// the rows. An array with one axis is one row.
NumberTable read_number_table(const JobValue& value);

// The next two take complex numbers, and give NaN or infinity for a gap.

// The first row holds names if it has no numbers or an empty first cell. The first column holds
// names if it has no numbers or an empty first cell.
NumberTable parse_number_table(const std::string& text, const std::string& file);
// From an array or a table of named columns.
NumberTable number_table_of(const JobValue& arrays);

// A file's name, or the place and the key of arrays that stand for a file.
std::string source_of(const JobValue& value);

}  // namespace abic::io
