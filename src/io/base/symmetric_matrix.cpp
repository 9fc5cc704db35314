#include "abic/io/base/symmetric_matrix.h"

#include <fmt/format.h>

#include <cmath>

#include "abic/core/linalg.h"
#include "abic/core/matrix_checks.h"
#include "abic/core/names.h"
#include "abic/io/base/job_value.h"
#include "abic/io/base/text_file.h"
#include "io/base/table_rows.h"

namespace abic::io {
namespace {

NumberTable table_in_file(const std::filesystem::path& path) {
  const std::string text = read_table_text(path);
  std::optional<NumberTable> triangle = parse_triangle(text, path.string());
  return triangle ? std::move(*triangle) : parse_number_table(text, path.string());
}

// Lists of the lengths 1, 2, ... n, or n, ... 2, 1.
std::optional<NumberTable> triangle_of_lists(const JobValue& value) {
  if (!value.is_list() || value.is_array()) return std::nullopt;
  const JobValue::List rows = value.items();
  const Index size = std::ssize(rows);
  if (size < 2 || rows.front().array()->shape == rows.back().array()->shape) return std::nullopt;
  const bool is_lower = rows.front().array()->shape == Shape{1};
  NumberTable table = {source_of(value), Matrix(size, size)};
  for (Index i = 0; i < size; ++i) {
    const std::shared_ptr<const NumberArray> row = rows[i].array();
    const Index first = is_lower ? 0 : i, count = is_lower ? i + 1 : size - i;
    if (row->shape != Shape{count} || !row->imaginary.empty()) return std::nullopt;
    for (Index k = 0; k < count; ++k) {
      table.values(i, first + k) = table.values(first + k, i) = row->values[k];
    }
  }
  return table;
}

NumberTable table_in(const JobValue& value) {
  if (value.is_text()) return table_in_file(value.path());
  std::optional<NumberTable> triangle = triangle_of_lists(value);
  return triangle ? std::move(*triangle) : number_table_of(value);
}

template <class Test>
bool holds_above_diagonal(const auto& square, Test test) {
  for (Index i = 0; i < square.rows(); ++i) {
    for (Index j = i + 1; j < square.cols(); ++j) {
      if (!test(square(i, j))) return false;
    }
  }
  return true;
}

// Arrays, and pandas in files, fill the other triangle with NaN.
void mirror_lone_triangle(Matrix& square) {
  const auto is_nan = [](double value) { return std::isnan(value); };
  if (holds_above_diagonal(square, is_nan)) {
    mirror_lower(square);
  } else if (holds_above_diagonal(square.transpose(), is_nan)) {
    square.triangularView<Eigen::StrictlyLower>() = square.transpose();
  }
}

// Leaves the names in row_names, and the columns in the order of the rows.
void unify_names(NumberTable& table) {
  if (table.column_names.empty() || table.column_names == table.row_names) return;
  if (table.row_names.empty()) {
    table.row_names = table.column_names;
    return;
  }
  // A data frame numbers the axis that it was given no names for.
  if (match_names(table.row_names, table.column_names).absent.size() == table.row_names.size()) {
    if (are_mere_count(table.column_names)) return;
    if (are_mere_count(table.row_names)) {
      table.row_names = table.column_names;
      return;
    }
  }
  const std::vector<Index> order = order_by_name(table.row_names, table.column_names, "column");
  table.values = table.values(Eigen::indexing::all, order).eval();
  const std::vector<Index> typed = table.file_columns;
  for (std::size_t i = 0; i < typed.size(); ++i) table.file_columns[i] = typed[order[i]];
}

NumberTable as_square(NumberTable table) {
  table.require_real();
  if (table.values.rows() != table.values.cols()) {
    throw InputError::at(table.source, "has {} rows and {} columns of numbers, but must be square",
                         table.values.rows(), table.values.cols());
  }
  with_place(table.source, [&] { unify_names(table); });
  mirror_lone_triangle(table.values);
  return table;
}

NamedMatrix as_symmetric(NumberTable square) {
  square.require_finite();
  if (const std::optional<MatrixEntry> entry = first_asymmetry(square.values)) {
    const auto [i, j] = *entry;
    // A triangle with zeros beside it may as well be a Cholesky factor.
    const auto is_zero = [](double value) { return value == 0; };
    const bool is_triangle = holds_above_diagonal(square.values, is_zero) ||
                             holds_above_diagonal(square.values.transpose(), is_zero);
    throw square.error(
        j, i,
        fmt::format("is {:g} and its mirror image is {:g}, so the matrix is not symmetric{}",
                    square.values(j, i), square.values(i, j),
                    is_triangle ? "; to give one triangle, leave the other empty, not zero" : ""));
  }
  return {std::move(square.row_names), checked_symmetric(std::move(square.values))};
}

}  // namespace

NamedMatrix read_symmetric_matrix(const JobValue& value) {
  return as_symmetric(as_square(table_in(value)));
}

NamedMatrix read_covariance_with_gaps(const JobValue& value) {
  NumberTable square = as_square(table_in(value));
  Gaps gaps;
  for (Index i = 0; i < square.values.rows(); ++i) {
    const double variance = square.values(i, i);
    if (variance > 0 && std::isfinite(variance)) continue;
    if (variance < 0) throw square.error(i, i, "is a negative variance");
    gaps[i] = square.error(i, i, "holds no finite, positive variance").what();
    square.values.row(i).setZero();
    square.values.col(i).setZero();
  }
  NamedMatrix matrix = as_symmetric(std::move(square));
  matrix.gaps = std::move(gaps);
  return matrix;
}

}  // namespace abic::io
