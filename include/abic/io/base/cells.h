// The text of a table's cell as a number.
#pragma once

#include <complex>
#include <optional>
#include <string>
#include <string_view>

namespace abic::io {

// A finite number. It may have a decimal comma, a typeset minus, or an exponent as Fortran writes
// it: 1.5D-3, or 9.6-101 where three digits leave no room for the letter.
std::optional<double> cell_number(std::string_view cell);

// Whether the cell stands where a number is lacking: it is empty, NaN or infinite, or has R's or a
// spreadsheet's mark for a missing value.
bool is_gap(std::string_view cell);

// A complex number as NumPy and R write it, such as (1.5-2j).
std::optional<std::complex<double>> cell_complex(std::string_view cell);

// The start of a cell, for a message.
std::string quoted_cell(std::string_view cell);

}  // namespace abic::io
