#include "io/formats/variable_errors.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "abic/core/text.h"
#include "abic/io/base/cells.h"

namespace abic::io {
namespace {

// The same for all spellings of a number.
std::string label_of(const std::string& cell) {
  const std::optional<double> number = cell_number(cell);
  return number ? fmt::to_string(*number) : cell;
}

}  // namespace

bool names_errors_of(const std::string& name, const std::string& variable) {
  const std::string lower = lower_case(name), stem = lower_case(variable);
  for (const char* word : {"sd", "sdev", "std", "err", "error", "sigma", "unc"}) {
    for (const char* joint : {"_", " ", "-", ".", ""}) {
      if (lower == fmt::format("{}{}{}", stem, joint, word)) return true;
      if (lower == fmt::format("{}{}{}", word, joint, stem)) return true;
    }
  }
  return false;
}

std::optional<JobValue> entry_for(const std::optional<JobValue>& table,
                                  const std::string& variable) {
  if (!table) return std::nullopt;
  for (const auto& [name, value] : table->entries()) {
    if (name == variable) return value;
  }
  return std::nullopt;
}

void require_variables(const JobValue& table, const std::vector<std::string>& variables) {
  for (const auto& [name, value] : table.entries()) {
    if (std::ranges::count(variables, name) > 0) continue;
    throw value.error(
        fmt::format("is none of the table's variables, which are {}", fmt::join(variables, ", ")));
  }
}

void add_variable_errors(const Table& table, const std::string& variable, Index column,
                         const Vector& sds, const std::optional<JobValue>& shared,
                         std::vector<average::VariableError>& errors,
                         std::vector<std::string>& notes) {
  const bool is_by_column = shared && shared->is_text();
  const bool is_shared = !shared || is_by_column || shared->boolean();
  const Index labels = is_by_column ? table.column(shared->name()) : column;
  const std::size_t first = errors.size();
  std::size_t points = 0;
  std::map<std::pair<std::string, double>, std::size_t> positions;
  for (Index row = 0; row < table.rows(); ++row) {
    if (!(sds[row] > 0) || is_gap(table.text(row, column))) continue;
    const std::string& label = table.text(row, labels);
    std::size_t position = errors.size();
    if (is_shared && !is_gap(label)) {
      // Unless the job says so, a value is the same measurement only with the same error.
      position =
          positions.try_emplace({label_of(label), shared ? 0 : sds[row]}, position).first->second;
    }
    if (position == errors.size()) errors.push_back({variable, {}, {}});
    errors[position].points.push_back(row);
    errors[position].sds.push_back(sds[row]);
    ++points;
  }
  if (shared || errors.size() - first == points) return;
  notes.push_back(fmt::format(
      "Points with equal {0} and equal errors are taken to share one measurement of it: {1} for "
      "{2} points. Say so with shared.{0} = true beside the points, or else false.",
      variable, errors.size() - first, points));
}

}  // namespace abic::io
