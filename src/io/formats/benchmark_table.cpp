#include "abic/io/formats/benchmark_table.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "abic/core/names.h"
#include "abic/core/text.h"
#include "abic/io/base/number_table.h"
#include "abic/io/base/symmetric_matrix.h"
#include "abic/io/base/table.h"

namespace abic::io {
namespace {

const std::vector<std::string_view> COLUMNS = {
    "name",       "sensitivity",        "response",    "measured",       "measured_sd",
    "calculated", "calculated_sd",      "group",       "residual",       "reference_file",
    "relation",   "reference_response", "state_value", "reference_value"};

std::string quoted_names(const std::vector<std::string>& names) {
  return some_of(names, 5, "\"");
}

void note_unused_columns(const Table& table, const std::string& place,
                         std::vector<std::string>& notes) {
  std::vector<std::string> unused = table.header();
  for (const std::string_view name : COLUMNS) {
    if (const auto column = table.find_column(name)) unused[*column].clear();
  }
  std::erase(unused, "");
  if (unused.empty()) return;
  notes.push_back(fmt::format("{}: the columns {} are not used; those in use are named {}", place,
                              quoted_names(unused), fmt::join(COLUMNS, ", ")));
}

BenchmarkRow benchmark_in(const Table& table, Index row, const std::filesystem::path& folder) {
  const auto text = [&](std::string_view name) {
    const auto column = table.find_column(name);
    return column ? table.text(row, *column) : std::string();
  };
  const auto number = [&](std::string_view name) -> std::optional<double> {
    if (text(name).empty()) return std::nullopt;
    return table.number(row, table.column(name));
  };
  BenchmarkRow result;
  result.benchmark = {.name = table.text(row, table.column("name")),
                      .group = text("group"),
                      .place = table.place(row),
                      .measured = number("measured"),
                      .measured_sd = number("measured_sd"),
                      .calculated = number("calculated"),
                      .calculated_sd = number("calculated_sd"),
                      .residual = number("residual")};
  const auto file = [&](std::string_view name) -> std::optional<std::filesystem::path> {
    std::string path = text(name);
    if (path.empty()) return std::nullopt;
    std::ranges::replace(path, '\\', '/');
    return folder / path;
  };
  result.system = {.file = file("sensitivity"),
                   .reference_file = file("reference_file"),
                   .response = text("response"),
                   .reference_response = text("reference_response"),
                   .relation = text("relation"),
                   .state_value = number("state_value"),
                   .reference_value = number("reference_value")};
  return result;
}

}  // namespace

bool is_benchmark_table(const std::filesystem::path& path) {
  return Table::columns_found(path, COLUMNS) >= 2;
}

std::vector<BenchmarkRow> read_benchmarks(const JobValue& source, std::vector<std::string>& notes) {
  const Table table = Table::read(source, COLUMNS);
  note_unused_columns(table, source_of(source), notes);
  // Paths are relative to the file that has them, which may be the job.
  const std::filesystem::path file =
      source.is_text() ? source.path() : source.source_file().value_or("");
  std::vector<BenchmarkRow> rows;
  rows.reserve(table.rows());
  for (Index row = 0; row < table.rows(); ++row) {
    rows.push_back(benchmark_in(table, row, file.parent_path()));
  }
  return rows;
}

nuclear::StatedMatrix read_experiment_matrix(const JobValue& source, MatrixKind kind,
                                             const std::vector<std::string>& experiments,
                                             std::vector<std::string>& notes) {
  const std::string place = source_of(source);
  NamedMatrix matrix = read_symmetric_matrix(source);
  if (matrix.names.empty()) return {std::move(matrix.values), place};
  const auto [positions, absent, unused] =
      with_place(place, [&] { return match_names(experiments, matrix.names); });
  // With names left over on both sides, one is likely to be misspelt.
  if (!absent.empty() && !unused.empty()) {
    throw InputError::at(place, "has no row for {}, and the table has no {}", quoted_names(absent),
                         quoted_names(unused));
  }
  if (!absent.empty() && kind == MatrixKind::covariance) {
    throw InputError::at(place, "has no row for {}", quoted_names(absent));
  }
  if (!absent.empty()) {
    notes.push_back(
        fmt::format("{}: has no row for {}, taken as uncorrelated", place, quoted_names(absent)));
  }
  if (!unused.empty()) {
    notes.push_back(fmt::format("{}: {} not in the table of experiments, and left out", place,
                                quoted_names(unused)));
  }
  const Index r = std::ssize(experiments);
  std::vector<Index> to, from;
  for (Index i = 0; i < r; ++i) {
    if (positions[i] < 0) continue;
    to.push_back(i);
    from.push_back(positions[i]);
  }
  Matrix ordered = Matrix::Identity(r, r);
  ordered(to, to) = matrix.values(from, from);
  return {std::move(ordered), place};
}

}  // namespace abic::io
