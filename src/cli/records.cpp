#include "abic/cli/records.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "abic/cli/print.h"
#include "abic/core/text.h"

namespace abic::cli {

std::string number_text(const io::Json& value, const std::string& format, double unit) {
  if (!value.is_number() || !std::isfinite(value.get<double>())) return "-";
  return fmt::format(fmt::runtime(format), unit * value.get<double>());
}

void print_records(const std::string& title, const io::Json& records,
                   const std::vector<RecordColumn>& columns, std::size_t most) {
  if (records.empty()) return;
  std::vector<std::string> header;
  std::size_t text_columns = 0;
  for (const RecordColumn& column : columns) {
    header.push_back(column.heading);
    text_columns += column.format.empty() ? 1 : 0;
  }
  PrintedTable table(header, text_columns);
  for (std::size_t i = 0; i < std::min(most, records.size()); ++i) {
    std::vector<std::string> cells;
    for (const auto& [heading, key, format, unit] : columns) {
      const io::Json& value = records[i].at(key);
      cells.push_back(format.empty() ? value.get<std::string>() : number_text(value, format, unit));
    }
    table.add_row(std::move(cells));
  }
  print_line();
  print_line(title);
  table.print();
  if (records.size() > most) print_line(fmt::format("and {} more", records.size() - most));
}

void print_facts(const io::Json& object) {
  constexpr std::size_t SHOWN = 8;
  for (const auto& member : object.items()) {
    const io::Json& value = member.value();
    if (value.empty() || (value.is_array() && !value[0].is_string())) continue;
    std::string text =
        value.is_boolean() ? (value.get<bool>() ? "yes" : "no") : number_text(value, "{:.10g}");
    if (value.is_string()) text = value;
    if (value.is_array()) text = some_of(value, SHOWN);
    std::string key = member.key();
    std::ranges::replace(key, '_', ' ');
    print_line(fmt::format("{:<23}{}", key, text));
  }
}

}  // namespace abic::cli
