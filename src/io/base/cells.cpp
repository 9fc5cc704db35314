#include "abic/io/base/cells.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <boost/algorithm/string/replace.hpp>
#include <cmath>

#include "abic/core/text.h"

namespace abic::io {
namespace {

// As 9.6-101: a mantissa with a point, a sign, and exactly three digits.
bool has_bare_exponent(std::string_view text) {
  const std::size_t sign = text.find_last_of("+-");
  return sign != std::string_view::npos && sign + 4 == text.size() && text.find('.') < sign;
}

std::optional<double> number_or_nan(std::string_view text) {
  if (!text.empty() && is_gap(text)) return NAN;
  return parse_number(text);
}

}  // namespace

std::optional<double> cell_number(std::string_view cell) {
  if (const auto plain = parse_number(cell)) return plain;
  if (cell.ends_with(',')) return std::nullopt;
  std::string text(cell);
  for (char& letter : text) {
    if (letter == ',') letter = '.';
    if (letter == 'D' || letter == 'd') letter = 'e';
  }
  if (const auto mended = parse_number(text)) return mended;
  boost::replace_all(text, "\u2212", "-");
  if (const auto mended = parse_number(text)) return mended;
  if (!has_bare_exponent(text)) return std::nullopt;
  return parse_number(text.insert(text.size() - 4, "e"));
}

bool is_gap(std::string_view cell) {
  // In these letter case counts, since Na is an element.
  constexpr std::array MARKS = {"", "NA", "N/A", "n/a", "#N/A", "#DIV/0!", "#NUM!", "#VALUE!"};
  if (std::ranges::find(MARKS, cell) != MARKS.end()) return true;
  if (cell.starts_with('+') || cell.starts_with('-')) cell.remove_prefix(1);
  const std::string word = lower_case(cell);
  return word == "nan" || word == "inf" || word == "infinity";
}

std::optional<std::complex<double>> cell_complex(std::string_view cell) {
  if (cell.starts_with('(') && cell.ends_with(')')) cell = cell.substr(1, cell.size() - 2);
  if (!cell.ends_with('j') && !cell.ends_with('i')) return std::nullopt;
  cell.remove_suffix(1);
  for (std::size_t sign = 1; sign < cell.size(); ++sign) {
    if (cell[sign] != '+' && cell[sign] != '-') continue;
    const std::optional<double> real = number_or_nan(cell.substr(0, sign));
    const std::optional<double> imaginary = number_or_nan(cell.substr(sign));
    if (real && imaginary) return std::complex(*real, *imaginary);
  }
  return std::nullopt;
}

std::string quoted_cell(std::string_view cell) {
  constexpr std::size_t SHOWN = 40;
  // fmt counts characters, and so never cuts one in half.
  const std::string start = fmt::format("{:.{}}", cell, SHOWN);
  return fmt::format("\"{}{}\"", start, start.size() < cell.size() ? "..." : "");
}

}  // namespace abic::io
