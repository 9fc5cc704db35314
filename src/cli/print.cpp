#include "abic/cli/print.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "abic/io/base/document_forms.h"

namespace abic::cli {
namespace {

std::string harmless(std::string_view text) {
  std::string result(text);
  std::replace_if(
      result.begin(), result.end(), [](unsigned char byte) { return byte < 32 || byte == 127; },
      '?');
  return result;
}

std::size_t characters_in(const std::string& utf8) {
  return std::count_if(utf8.begin(), utf8.end(), [](char byte) { return (byte & 0xC0) != 0x80; });
}

}  // namespace

void print_line(std::string_view text) {
  fmt::print("{}\n", harmless(text));
}

void print_json(const io::Json& results) {
  fmt::print("{}\n", results.dump(-1, ' ', false, io::Json::error_handler_t::replace));
}

void print_document(const io::View& results) {
  io::write_json(results, print_text);
  print_line();
}

void print_text(std::string_view text) {
  fmt::print("{}", text);
}

void print_note(std::string_view text) {
  std::fflush(stdout);
  std::fputs(fmt::format("abic: {}\n", harmless(text)).c_str(), stderr);
}

std::string with_uncertainty(double value, double uncertainty) {
  if (!std::isfinite(value)) return "-";
  if (!std::isfinite(uncertainty) || uncertainty <= 1e-12 * std::abs(value)) {
    return fmt::format("{:.5g}", value);
  }
  // The place of the uncertainty's second digit, after rounding.
  const int last = static_cast<int>(std::floor(std::log10(uncertainty / 0.995))) - 1;
  const int first =
      static_cast<int>(std::floor(std::log10(std::max(std::abs(value), uncertainty / 0.995))));
  const int exponent = first < -3 || last > 0 ? first : 0;
  const double scale = std::pow(10.0, -exponent);
  const int decimals = exponent - last;
  // An uncertainty that spans the decimal point is written with it.
  const std::string digits = decimals == 1
                                 ? fmt::format("{:.1f}", uncertainty * scale)
                                 : fmt::format("{:.0f}", uncertainty / std::pow(10, last));
  return fmt::format("{:.{}f}({}){}", value * scale, decimals, digits,
                     exponent == 0 ? "" : fmt::format("e{:+03}", exponent));
}

std::string duration_text(double seconds) {
  if (seconds < 10) return fmt::format("{:.2g} s", seconds);
  if (seconds < 120) return fmt::format("{:.0f} s", seconds);
  if (seconds < 7200) return fmt::format("{:.1f} min", seconds / 60);
  return fmt::format("{:.1f} h", seconds / 3600);
}

PrintedTable::PrintedTable(std::vector<std::string> header, std::size_t text_columns)
    : rows_{std::move(header)}, text_columns_(text_columns) {}

void PrintedTable::add_row(std::vector<std::string> cells) {
  cells.resize(rows_.front().size());
  rows_.push_back(std::move(cells));
}

void PrintedTable::print() const {
  std::vector<std::size_t> widths(rows_.front().size());
  for (const auto& row : rows_) {
    for (std::size_t i = 0; i < row.size(); ++i) {
      widths[i] = std::max(widths[i], characters_in(row[i]));
    }
  }
  for (const auto& row : rows_) {
    std::string line;
    for (std::size_t i = 0; i < row.size(); ++i) {
      const std::string padding(widths[i] - characters_in(row[i]), ' ');
      line += (i < text_columns_ ? row[i] + padding : padding + row[i]) + "  ";
    }
    print_line(line.erase(line.find_last_not_of(' ') + 1));
  }
}

}  // namespace abic::cli
