#include "abic/io/results/contents.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "abic/core/matrix_checks.h"
#include "abic/io/base/number_table.h"
#include "abic/io/base/output_file.h"
#include "abic/io/base/summary.h"
#include "abic/io/base/table.h"
#include "abic/io/formats/benchmark_table.h"
#include "abic/io/formats/nuclear_files.h"
#include "abic/io/results/import_document.h"
#include "abic/io/store/problem_file.h"

namespace abic::io {
namespace {

// JSON has it as null.
double or_nan(const std::optional<double>& value) {
  return value.value_or(std::nan(""));
}

// Adds the name, zaid, isomer and MT of each row's reaction, under keys that end in `suffix`.
template <class Row>
void add_reaction(Columns<std::vector<Row>>& columns, nuclear::Reaction Row::*reaction,
                  const std::string& suffix = "") {
  columns
      .add("name" + suffix, [&](const Row& row) { return nuclear::reaction_name(row.*reaction); })
      .add("zaid" + suffix, [&](const Row& row) { return (row.*reaction).nuclide.zaid; })
      .add("isomer" + suffix, [&](const Row& row) { return (row.*reaction).nuclide.isomer; })
      .add("mt" + suffix, [&](const Row& row) { return (row.*reaction).mt; });
}

Document describe_sensitivities(const nuclear::Sensitivities& file, std::string_view format) {
  struct Row {
    nuclear::Reaction reaction;
    double integral;
  };
  std::vector<Row> rows;
  rows.reserve(file.profiles.size());
  for (const auto& [reaction, values] : file.profiles) rows.push_back({reaction, values.sum()});
  Columns profiles(rows);
  add_reaction(profiles, &Row::reaction);
  return Document()
      .add("kind", "sensitivities")
      .add("format", format)
      .add("groups", file.boundaries.size() - 1)
      .add("group_boundaries", file.boundaries)
      .add("k", or_nan(file.value))
      .add("k_sd", or_nan(file.value_sd))
      .add("response", file.response)
      .add("responses", file.responses)
      .add("passed_over", file.passed_over)
      .add("profiles", profiles.add("integral", &Row::integral));
}

struct MaterialRow {
  nuclear::Nuclide nuclide;
  int mat = 0;
  Vector boundaries;
};

Node material_columns(const std::vector<MaterialRow>& materials) {
  using Row = MaterialRow;
  return Columns(materials)
      .add("name", [](const Row& row) { return nuclear::nuclide_name(row.nuclide); })
      .add("zaid", [](const Row& row) { return row.nuclide.zaid; })
      .add("isomer", [](const Row& row) { return row.nuclide.isomer; })
      .add("mat", &Row::mat)
      .add("groups", [](const Row& row) { return row.boundaries.size() - 1; })
      .add("low_energy", [](const Row& row) { return row.boundaries.minCoeff(); })
      .add("high_energy", [](const Row& row) { return row.boundaries.maxCoeff(); })
      .node();
}

struct BlockRow {
  nuclear::Reaction rows, columns;
  int column_mat = 0;
  double sum = 0;
};

Node block_columns(const std::vector<BlockRow>& blocks, bool has_column_nuclides) {
  Columns columns(blocks);
  add_reaction(columns, &BlockRow::rows);
  if (has_column_nuclides) {
    add_reaction(columns, &BlockRow::columns, "2");
  } else {
    columns.add("mt2", [](const BlockRow& row) { return row.columns.mt; });
  }
  return columns.add("mat2", &BlockRow::column_mat).add("sum", &BlockRow::sum).node();
}

// The MAT of a block's columns, or 0 if the set has none for them.
int column_mat_of(const nuclear::CovarianceBlock& block, const nuclear::CovarianceSet& set) {
  for (const auto& [mat, nuclide] : set.materials) {
    if (nuclide == block.columns.nuclide) return mat;
  }
  return block.column_mat.value_or(0);
}

Document describe_covariances(const std::filesystem::path& path, std::string_view format) {
  std::vector<BlockRow> blocks, cross_material;
  // A library need not fit in memory, so none of its blocks is kept.
  const auto sets = read_covariances(path, [&](const nuclear::CovarianceBlock& block) {
    const auto [first, second] = std::minmax(block.rows, block.columns);
    blocks.push_back({first, second, 0, block.sum()});
    return false;
  });
  std::vector<MaterialRow> materials;
  std::map<int, nuclear::Nuclide> nuclides_by_mat;
  std::vector<std::string> passed_over;
  bool has_one_size = true;
  for (const nuclear::CovarianceSet& set : sets) {
    for (const auto& [mat, nuclide] : set.materials) {
      materials.push_back({nuclide, mat, set.boundaries});
      nuclides_by_mat.emplace(mat, nuclide);
    }
    passed_over.insert(passed_over.end(), set.passed_over.begin(), set.passed_over.end());
    has_one_size = has_one_size && set.groups() == sets.front().groups();
  }
  for (const nuclear::CovarianceSet& set : sets) {
    for (const nuclear::CovarianceBlock& block : set.blocks) {
      BlockRow row{block.rows, block.columns, column_mat_of(block, set), block.sum()};
      if (block.column_mat && !nuclides_by_mat.contains(row.column_mat)) {
        cross_material.push_back(row);
        continue;
      }
      if (block.column_mat) row.columns.nuclide = nuclides_by_mat.at(row.column_mat);
      blocks.push_back(row);
    }
  }
  std::set<nuclear::Nuclide> nuclides;
  for (const BlockRow& block : blocks) nuclides.insert(block.rows.nuclide);
  return Document()
      .add("kind", "covariances")
      .add("format", format)
      .add("groups", has_one_size ? node_of(sets.front().groups()) : node_of(std::nan("")))
      .add("nuclides", nuclides.size())
      .add("matrices", blocks.size() + cross_material.size())
      .add("passed_over", passed_over)
      .add("materials", material_columns(materials))
      .add("blocks", block_columns(blocks, true))
      .add("cross_material", block_columns(cross_material, false));
}

Document describe_benchmarks(const std::filesystem::path& path, std::vector<std::string>& notes) {
  using nuclear::Benchmark;
  using Row = BenchmarkRow;
  const JobValue file(path.string(), std::make_shared<JobValue::Source>(JobValue::Source{""}));
  const std::vector<Row> rows = read_benchmarks(file, notes);
  nuclear::BenchmarkSet set;
  set.place = path.string();
  for (const Row& row : rows) set.benchmarks.push_back(row.benchmark);
  nuclear::validate(set);
  const auto number = [](std::optional<double> Benchmark::*field) {
    return [field](const Row& row) { return or_nan(row.benchmark.*field); };
  };
  const auto file_name = [](const Row& row) {
    return row.system.file.value_or("").filename().string();
  };
  return Document()
      .add("kind", "benchmarks")
      .add("experiments", rows.size())
      .add("benchmarks", Columns(rows)
                             .add("name", [](const Row& row) { return row.benchmark.name; })
                             .add("group", [](const Row& row) { return row.benchmark.group; })
                             .add("sensitivity", file_name)
                             .add("response", [](const Row& row) { return row.system.response; })
                             .add("measured", number(&Benchmark::measured))
                             .add("measured_sd", number(&Benchmark::measured_sd))
                             .add("calculated", number(&Benchmark::calculated))
                             .add("calculated_sd", number(&Benchmark::calculated_sd))
                             .add("residual", number(&Benchmark::residual)));
}

Document describe_numbers(const NumberTable& table) {
  const Matrix& values = table.values;
  return Document()
      .add("kind", "numbers")
      .add("rows", values.rows())
      .add("columns", values.cols())
      .add("row_names", table.row_names)
      .add("column_names", table.column_names)
      .add("symmetric", values.rows() == values.cols() && !first_asymmetry(values))
      .add("smallest", values.minCoeff())
      .add("largest", values.maxCoeff())
      .add("sum", values.sum());
}

struct DatasetRow {
  std::string path, shape, value;
};

// A group's datasets, with the value of each that is one number or one line.
void list_datasets(const Hdf5Group& group, const std::string& prefix,
                   std::vector<DatasetRow>& rows) {
  // These also end a walk through links that form a loop.
  constexpr std::size_t MOST_MEMBERS = 64, MOST_ROWS = 2000, LONGEST_PATH = 256;
  const std::vector<std::string> members = group.members();
  if (members.size() > MOST_MEMBERS || prefix.size() > LONGEST_PATH ||
      prefix == "/prior_covariance/") {
    rows.push_back({prefix, "", fmt::format("{} members", members.size())});
    return;
  }
  for (const std::string& member : members) {
    if (rows.size() >= MOST_ROWS) return;
    if (prefix + member == "/checkpoint") continue;
    if (group.has_group(member)) {
      list_datasets(group.group(member), prefix + member + '/', rows);
      continue;
    }
    const Hdf5Dataset dataset = group.dataset(member);
    const bool is_single = dataset.shape().empty();
    std::string value = is_single ? dataset.read_strings().at(0) : "";
    if (value.find('\n') != std::string::npos) {
      value = fmt::format("{} lines", std::ranges::count(value, '\n'));
    }
    rows.push_back({prefix + member, is_single ? "" : shape_text(dataset.shape()), value});
  }
}

Document describe_hdf5(const std::filesystem::path& path) {
  const Hdf5File file = Hdf5File::open(path);
  const std::optional<std::string> command = command_that_wrote(file);
  if (!command || file.has("target_sensitivity")) return describe_problem(read_problem(path));
  std::vector<DatasetRow> datasets;
  list_datasets(file, "/", datasets);
  std::vector<std::string> row_names;
  if (file.has_group("rows") && file.has("rows/name")) {
    row_names = file.dataset("rows/name").read_strings();
  }
  Document contents;
  contents.add("kind", file.integer_attribute("finished") == 0 ? "checkpoint" : "results")
      .add("command", *command)
      .add("version", file.text_attribute("version").value_or(""))
      .add("format_version", file.integer_attribute("format_version").value_or(0))
      .add("row_names", row_names)
      .add("datasets", Columns(datasets)
                           .add("path", &DatasetRow::path)
                           .add("shape", &DatasetRow::shape)
                           .add("value", &DatasetRow::value));
  if (file.has("checkpoint")) {
    contents.add("samples", file.integer_attribute("samples").value_or(0));
  }
  return contents;
}

Document describe(const std::filesystem::path& path, const std::string& response,
                  std::vector<std::string>& notes) {
  if (const NuclearFormat* format = format_of(path)) {
    if (format->has_covariances()) return describe_covariances(path, format->name);
    return describe_sensitivities(read_sensitivities(path, response), format->name);
  }
  if (Hdf5File::is_hdf5(path)) return describe_hdf5(path);
  if (is_benchmark_table(path)) return describe_benchmarks(path, notes);
  try {
    return describe_numbers(read_number_table(path));
  } catch (const InputError& error) {
    throw InputError::at(error.place(),
                         "{} (it was read as a table, since it does not begin as an .sdf, Serpent, "
                         "ERRORR, COVERX or HDF5 file does)",
                         error.cause());
  }
}

}  // namespace

Document describe_file(const std::filesystem::path& path, const std::string& response) {
  std::vector<std::string> notes;
  Document contents = describe(path, response, notes);
  return contents.add("notes", notes);
}

std::string contents_summary(const View& contents) {
  Summary summary;
  summary.add_facts(contents);
  const auto add_list = [&](const char* key, const std::string& title,
                            const std::vector<RecordColumn>& columns) {
    if (contents.has(key)) summary.add_records(title, contents[key].items(), columns);
  };
  add_list("profiles", "Profiles, summed over groups",
           {{"reaction", "name"},
            {"zaid", "zaid", "{}"},
            {"MT", "mt", "{}"},
            {"integral", "integral", "{:.5e}"}});
  add_list("materials", "Materials",
           {{"nuclide", "name"},
            {"MAT", "mat", "{}"},
            {"groups", "groups", "{}"},
            {"from eV", "low_energy", "{:g}"},
            {"to eV", "high_energy", "{:g}"}});
  add_list("blocks", "Blocks that are not zero",
           {{"rows", "name"}, {"columns", "name2"}, {"sum", "sum", "{:.5e}"}});
  add_list(
      "cross_material", "Blocks with materials that are not on this tape",
      {{"rows", "name"}, {"MAT", "mat2", "{}"}, {"MT", "mt2", "{}"}, {"sum", "sum", "{:.5e}"}});
  add_list("benchmarks", "Benchmarks",
           {{"name", "name"},
            {"group", "group"},
            {"sensitivity", "sensitivity"},
            {"response", "response"},
            {"measured", "measured", "{}"},
            {"sd", "measured_sd", "{}"},
            {"calculated", "calculated", "{}"},
            {"sd", "calculated_sd", "{}"},
            {"residual", "residual", "{}"}});
  add_list("datasets", "Datasets", {{"path", "path"}, {"shape", "shape"}, {"value", "value"}});
  return summary.text();
}

}  // namespace abic::io
