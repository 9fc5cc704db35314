#include "io/formats/first_row.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

namespace abic::io {
namespace {

// So many samples show what samples look like.
constexpr Index SAMPLES_COMPARED = 200;
// Noise puts so many values in order once in 360 times.
constexpr Index FEWEST_ORDERED = 6;

MatrixView samples_of(const Matrix& rows) {
  return rows.middleRows(1, std::min(rows.rows() - 1, SAMPLES_COMPARED));
}

bool are_whole(const MatrixView& values) {
  return (values.array() == values.array().round() || !values.array().isFinite()).all();
}

// The mean number of significant digits in the shortest texts that give the values.
double mean_digits(const MatrixView& values) {
  double digits = 0;
  for (const double value : values.reshaped()) {
    std::array<char, 32> text = {};
    std::to_chars(text.begin(), text.end(), value, std::chars_format::scientific);
    const auto exponent = std::ranges::find(text, 'e');
    digits += static_cast<double>(std::count_if(text.begin(), exponent, ::isdigit));
  }
  return digits / static_cast<double>(values.size());
}

bool is_in_order(const MatrixView& row) {
  return std::is_sorted(row.data(), row.data() + row.size()) ||
         std::is_sorted(row.data(), row.data() + row.size(), std::greater());
}

}  // namespace

bool first_row_lies_among_samples(const Matrix& rows) {
  const MatrixView samples = samples_of(rows);
  Index compared = 0, among = 0;
  for (Index column = 0; column < rows.cols(); ++column) {
    double least = INFINITY, most = -INFINITY;
    for (const double value : samples.col(column)) {
      if (!std::isfinite(value)) continue;
      least = std::min(least, value);
      most = std::max(most, value);
    }
    if (least > most) continue;
    ++compared;
    // Twice the samples' range, since a further sample may well lie outside it.
    if (std::abs(rows(0, column) - (least + most) / 2) <= most - least) ++among;
  }
  return compared > 0 && 2 * among >= compared;
}

bool first_row_is_evenly_spaced(const Matrix& rows) {
  const Index steps = rows.cols() - 1;
  if (steps < 2) return false;
  const Vector step = rows.row(0).tail(steps) - rows.row(0).head(steps);
  return step[0] != 0 && ((step.array() - step[0]).abs() <= 1e-6 * std::abs(step[0])).all();
}

bool first_row_is_regular(const Matrix& rows) {
  if (rows.rows() < 2 || first_row_is_evenly_spaced(rows)) return true;
  const MatrixView first = rows.topRows(1), samples = samples_of(rows);
  if (are_whole(first) && !are_whole(samples)) return true;
  if (mean_digits(first) + 2 <= mean_digits(samples.topRows(1))) return true;
  if (rows.cols() < FEWEST_ORDERED || !is_in_order(first)) return false;
  for (Index row = 0; row < samples.rows(); ++row) {
    if (is_in_order(samples.middleRows(row, 1))) return false;
  }
  return true;
}

}  // namespace abic::io
