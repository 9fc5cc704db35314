#include "abic/io/base/summary.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "abic/core/text.h"

namespace abic::io {
namespace {

std::size_t characters_in(const std::string& utf8) {
  return std::count_if(utf8.begin(), utf8.end(), [](char byte) { return (byte & 0xC0) != 0x80; });
}

// Empty for a value that has no place among the facts.
std::string fact_text(const View& value) {
  constexpr std::size_t SHOWN = 8;
  const Node::Type type = value.type();
  if (value.is_list()) return type == Node::Type::text ? some_of(value.texts(), SHOWN) : "";
  if (type == Node::Type::record) return "";
  if (type == Node::Type::text) return value.text();
  if (type == Node::Type::boolean) return value.integer() != 0 ? "yes" : "no";
  return std::isnan(value.number()) ? "" : number_text(value.number(), "{:.10g}");
}

}  // namespace

std::string harmless(std::string_view text) {
  std::string result(text);
  std::replace_if(
      result.begin(), result.end(), [](unsigned char byte) { return byte < 32 || byte == 127; },
      '?');
  return result;
}

std::string number_text(double value, std::string_view format) {
  return std::isfinite(value) ? fmt::format(fmt::runtime(format), value) : "-";
}

std::string progress_text(const Progress& progress) {
  const double left = static_cast<double>(progress.total - progress.done) / progress.rate;
  return fmt::format("{} of {} {} ({}%), {:.0f} a second, {}{} left", progress.done, progress.total,
                     progress.unit, 100 * progress.done / progress.total, progress.rate,
                     progress.may_end_sooner ? "at most " : "", duration_text(left));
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

TextTable::TextTable(std::vector<std::string> header, std::size_t text_columns)
    : rows_{std::move(header)}, text_columns_(text_columns) {}

void TextTable::add_row(std::vector<std::string> cells) {
  cells.resize(rows_.front().size());
  rows_.push_back(std::move(cells));
}

std::vector<std::string> TextTable::lines() const {
  std::vector<std::size_t> widths(rows_.front().size());
  for (const auto& row : rows_) {
    for (std::size_t i = 0; i < row.size(); ++i) {
      widths[i] = std::max(widths[i], characters_in(row[i]));
    }
  }
  std::vector<std::string> all;
  for (const auto& row : rows_) {
    std::string& line = all.emplace_back();
    for (std::size_t i = 0; i < row.size(); ++i) {
      const std::string padding(widths[i] - characters_in(row[i]), ' ');
      line += (i < text_columns_ ? row[i] + padding : padding + row[i]) + "  ";
    }
    line.erase(line.find_last_not_of(' ') + 1);
  }
  return all;
}

void Summary::add_line(std::string_view line) {
  text_ += harmless(line) + "\n";
}

void Summary::add_table(const TextTable& table) {
  for (const std::string& line : table.lines()) add_line(line);
}

void Summary::add_records(const std::string& title, const std::vector<View>& records,
                          const std::vector<RecordColumn>& columns, std::size_t most) {
  if (records.empty()) return;
  std::vector<std::string> header;
  std::size_t text_columns = 0;
  for (const RecordColumn& column : columns) {
    header.push_back(column.heading);
    text_columns += column.format.empty() ? 1 : 0;
  }
  TextTable table(header, text_columns);
  for (std::size_t i = 0; i < std::min(most, records.size()); ++i) {
    std::vector<std::string> cells;
    for (const auto& [heading, key, format, unit] : columns) {
      const View value = records[i][key];
      cells.push_back(format.empty() ? value.text() : number_text(unit * value.number(), format));
    }
    table.add_row(std::move(cells));
  }
  add_line();
  add_line(title);
  add_table(table);
  if (records.size() > most) add_line(fmt::format("and {} more", records.size() - most));
}

void Summary::add_facts(const View& record) {
  for (std::string key : record.keys()) {
    const View value = record[key];
    const std::string text = fact_text(value);
    // Notes have a place of their own.
    if (text.empty() || key == "notes" || value.node().shown == Shown::in_file) continue;
    std::ranges::replace(key, '_', ' ');
    add_line(fmt::format("{:<23}{}", key, text));
  }
}

}  // namespace abic::io
