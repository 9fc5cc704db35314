#include "abic/io/formats/benchmark_table.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "abic/core/limits.h"
#include "abic/core/names.h"
#include "abic/core/text.h"
#include "abic/covariance/checks.h"
#include "abic/io/base/symmetric_matrix.h"

namespace abic::io {
namespace {

const std::vector<std::string_view> COLUMNS = {"name",        "sensitivity", "measured",
                                               "measured_sd", "calculated",  "calculated_sd",
                                               "group",       "residual"};

std::string quoted_names(const std::vector<std::string>& names) {
  return some_of(names, 5, "\"");
}

void note_unused_columns(const Table& table, const std::filesystem::path& path,
                         std::vector<std::string>& notes) {
  std::vector<std::string> unused = table.header();
  for (const std::string_view name : COLUMNS) {
    if (const auto column = table.find_column(name)) unused[*column].clear();
  }
  std::erase(unused, "");
  if (unused.empty()) return;
  notes.push_back(fmt::format("{}: the columns {} are not used; those in use are named {}",
                              path.string(), quoted_names(unused), fmt::join(COLUMNS, ", ")));
}

Benchmark benchmark_in(const Table& table, Index row, const std::filesystem::path& folder) {
  const auto text = [&](std::string_view name) {
    const auto column = table.find_column(name);
    return column ? table.text(row, *column) : std::string();
  };
  const auto number = [&](std::string_view name) -> std::optional<double> {
    if (text(name).empty()) return std::nullopt;
    const double value = table.number(row, table.column(name));
    if (name.ends_with("_sd") && value < 0) {
      throw table.error(row, table.column(name), "must not be negative");
    }
    return value;
  };
  Benchmark benchmark{text("name"),         text("group"),           table.place(row),
                      std::nullopt,         number("measured"),      number("measured_sd"),
                      number("calculated"), number("calculated_sd"), number("residual")};
  if (benchmark.name.empty()) throw table.error(row, table.column("name"), "is empty");
  if (std::string file = text("sensitivity"); !file.empty()) {
    std::ranges::replace(file, '\\', '/');
    benchmark.sensitivity = folder / file;
  }
  return benchmark;
}

// A group is spelled as it first is.
void unify_groups(std::vector<Benchmark>& benchmarks) {
  std::map<std::string, std::string> spellings;
  for (Benchmark& benchmark : benchmarks) {
    benchmark.group = spellings.emplace(lower_case(benchmark.group), benchmark.group).first->second;
  }
  if (spellings.size() == 1 || !spellings.contains("")) return;
  throw InputError::at(std::ranges::find(benchmarks, "", &Benchmark::group)->place,
                       "the group is empty, though other experiments have one");
}

// `is_correlation` lets the file leave experiments out.
Matrix in_order(const std::filesystem::path& path, const NamedMatrix& matrix,
                const std::vector<std::string>& experiments, bool is_correlation,
                std::vector<std::string>& notes) {
  const Index r = std::ssize(experiments);
  if (matrix.names.empty()) {
    if (matrix.values.rows() == r) return matrix.values;
    throw InputError::at(path.string(), "has {} rows and no names, but there are {} experiments",
                         matrix.values.rows(), r);
  }
  const auto [positions, absent, unused] =
      with_place(path.string(), [&] { return match_names(experiments, matrix.names); });
  std::vector<Index> to, from;
  for (Index i = 0; i < r; ++i) {
    if (positions[i] < 0) continue;
    to.push_back(i);
    from.push_back(positions[i]);
  }
  // With names left over on both sides, one is likely to be misspelt.
  if (!absent.empty() && (!is_correlation || !unused.empty())) {
    throw InputError::at(
        path.string(), "has no row for {}{}", quoted_names(absent),
        unused.empty() ? "" : fmt::format(", and the table has no {}", quoted_names(unused)));
  }
  if (!absent.empty()) {
    notes.push_back(fmt::format("{}: has no row for {}, taken as uncorrelated", path.string(),
                                quoted_names(absent)));
  }
  if (!unused.empty()) {
    notes.push_back(fmt::format("{}: {} not in the table of experiments, and left out",
                                path.string(), quoted_names(unused)));
  }
  Matrix ordered = Matrix::Identity(r, r);
  ordered(to, to) = matrix.values(from, from);
  return ordered;
}

}  // namespace

bool is_benchmark_table(const std::filesystem::path& path) {
  return Table::columns_found(path, COLUMNS) >= 2;
}

std::vector<Benchmark> read_benchmarks(const std::filesystem::path& path,
                                       std::vector<std::string>& notes) {
  const Table table = Table::read(path, COLUMNS);
  if (table.rows() > limits::EXPERIMENTS) {
    throw InputError::at(path.string(), "has {} experiments, above the limit of {}", table.rows(),
                         limits::EXPERIMENTS);
  }
  note_unused_columns(table, path, notes);
  std::vector<Benchmark> benchmarks;
  std::map<std::string, Index> rows_by_name;
  for (Index row = 0; row < table.rows(); ++row) {
    const Benchmark& added = benchmarks.emplace_back(benchmark_in(table, row, path.parent_path()));
    if (const auto [earlier, is_new] = rows_by_name.emplace(added.name, row); !is_new) {
      throw InputError::at(added.place, "the name \"{}\" is taken already, at {}", added.name,
                           table.place(earlier->second));
    }
  }
  unify_groups(benchmarks);
  return benchmarks;
}

Matrix read_experiment_covariance(const std::filesystem::path& path,
                                  const std::vector<std::string>& experiments,
                                  std::vector<std::string>& notes) {
  Matrix ordered = in_order(path, read_symmetric_matrix(path), experiments, false, notes);
  return with_place(path.string(),
                    [&] { return covariance::checked_covariance(std::move(ordered)); });
}

Matrix read_experiment_correlation(const std::filesystem::path& path,
                                   const std::vector<std::string>& experiments,
                                   std::vector<std::string>& notes) {
  Matrix correlation = in_order(path, read_symmetric_matrix(path), experiments, true, notes);
  constexpr double ROUNDING = 1e-4;
  Index i = 0, j = 0;
  if ((correlation.diagonal().array() - 1).abs().maxCoeff(&i) > ROUNDING) {
    throw InputError::at(path.string(), "the correlation of \"{}\" with itself is {:g}, not 1",
                         experiments[i], correlation(i, i));
  }
  if (correlation.cwiseAbs().maxCoeff(&i, &j) > 1 + ROUNDING) {
    throw InputError::at(path.string(),
                         "the correlation of \"{}\" with \"{}\" is {:g}, outside -1 to 1",
                         experiments[i], experiments[j], correlation(i, j));
  }
  return correlation;
}

}  // namespace abic::io
