// A table of text with a first row of x values, and then one sample to a row.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "abic/core/matrix_checks.h"
#include "abic/core/names.h"
#include "abic/io/base/cells.h"
#include "abic/io/formats/samples.h"
#include "io/formats/first_row.h"

namespace abic::io {
namespace {

// A first column without an x may number the samples, but it must not hide a point.
void require_no_values_as_names(const NumberTable& table) {
  for (std::size_t row = 0; row < table.row_names.size(); ++row) {
    const std::optional<double> value = cell_number(table.row_names[row]);
    if (!value || *value == std::round(*value)) continue;
    throw InputError::at(file_line(table.source, table.lines[row]),
                         "the first column holds values such as {}, but has no x above it",
                         quoted_cell(table.row_names[row]));
  }
}

bool are_equal(const Vector& one, const Vector& other) {
  return one.size() == other.size() && one.isApprox(other, 1e-12);
}

void drop_first_row(Matrix& rows) {
  if (rows.size() == 0) return;
  std::copy(rows.data() + rows.cols(), rows.data() + rows.size(), rows.data());
  rows.conservativeResize(rows.rows() - 1, rows.cols());
}

// The x of a table whose first row was taken for the names of its columns.
Vector x_from_names(const NumberTable& table, const Vector& given) {
  // The job's x stands in for names that are no numbers, or that a data frame made up.
  if (given.size() > 0 && are_mere_count(table.column_names)) return given;
  Vector x(table.values.cols());
  for (Index column = 0; column < x.size(); ++column) {
    const std::optional<double> value = cell_number(table.column_names[column]);
    if (!value && given.size() > 0) return given;
    if (!value) {
      throw InputError::at(
          table.source,
          "the row above line {} holds names such as {}; the table must begin with its x values, "
          "as numbers, unless the job gives \"x\", and a title above them needs a # before it",
          table.lines.front(), quoted_cell(table.column_names[column]));
    }
    x[column] = *value;
  }
  if (given.size() == 0 || are_equal(given, x)) return x;
  throw InputError::at(table.source, "its first row holds other x values than the job's \"x\"");
}

// Removes the first row if it holds x.
Vector take_x_row(NumberTable& table, const Vector& given, std::vector<std::string>& notes) {
  Vector first = table.values.row(0);
  const std::string place = file_line(table.source, table.lines.front());
  const bool is_regular = first_row_is_regular(table.values);
  const bool is_among_samples = first_row_lies_among_samples(table.values);
  if (given.size() > 0 && !are_equal(given, first)) {
    if (is_among_samples || !is_regular) return given;
    throw InputError::at(place, "the first row holds other x values than the job's \"x\"");
  }
  if (given.size() == 0 && is_among_samples && !is_regular) {
    throw InputError::at(table.source,
                         "the first row must hold the x values, but it looks like a sample; add "
                         "them above it, or give them as \"x\" beside \"file\"");
  }
  if (const auto gap = first_not_finite(table.values.topRows(1))) {
    throw table.error(0, gap->column, "must be a number, since the first row holds the x values");
  }
  if (given.size() == 0 && !is_regular) {
    notes.push_back(fmt::format("{}: this row, from {:g} to {:g}, is taken for the x values.",
                                place, first[0], first[first.size() - 1]));
  }
  drop_first_row(table.values);
  drop_first_row(table.imaginary);
  table.lines.erase(table.lines.begin());
  return first;
}

// As where two files were joined.
void require_x_once(const NumberTable& table, const Vector& x) {
  // Few values may be equal by chance.
  if (x.size() < 3 || x.size() != table.values.cols()) return;
  for (Index row = 0; row < table.values.rows(); ++row) {
    if (table.values.row(row) != x.transpose()) continue;
    throw InputError::at(file_line(table.source, table.lines[row]),
                         "repeats the row of x values among the samples; remove it");
  }
}

}  // namespace

StoredSamples parse_sample_table(const std::string& text, const std::filesystem::path& path,
                                 const Vector& x, std::vector<std::string>& notes) {
  StoredSamples stored = {path.stem(), path, parse_number_table(text, path.string())};
  NumberTable& table = stored.table;
  average::require_few_points(stored.place, table.values.cols());
  require_no_values_as_names(table);
  stored.x = table.column_names.empty() ? take_x_row(table, x, notes) : x_from_names(table, x);
  require_x_once(table, stored.x);
  return stored;
}

}  // namespace abic::io
