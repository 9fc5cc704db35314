#include "abic/io/results/contents.h"

#include <cmath>
#include <set>

#include "abic/core/limits.h"
#include "abic/core/matrix_checks.h"
#include "abic/io/base/output_file.h"
#include "abic/io/base/text_file.h"
#include "abic/io/formats/benchmark_table.h"
#include "abic/io/formats/nuclear_files.h"
#include "abic/io/store/problem_file.h"

namespace abic::io {
namespace {

Json or_null(const std::optional<double>& value) {
  return value ? Json(*value) : Json();
}

Json describe_sensitivities(const nuclear::Sensitivities& file, const char* format) {
  Json profiles = Json::array();
  for (const auto& [reaction, values] : file.profiles) {
    profiles.push_back({{"name", nuclear::reaction_name(reaction)},
                        {"zaid", reaction.nuclide.zaid},
                        {"isomer", reaction.nuclide.isomer},
                        {"mt", reaction.mt},
                        {"integral", values.sum()}});
  }
  return {{"kind", "sensitivities"},
          {"format", format},
          {"groups", file.boundaries.size() - 1},
          {"group_boundaries", json_list(file.boundaries)},
          {"k", or_null(file.k)},
          {"k_sd", or_null(file.k_sd)},
          {"passed_over", file.passed_over},
          {"profiles", std::move(profiles)}};
}

Json describe_tape(const std::vector<nuclear::TapeMaterial>& tape) {
  std::map<int, nuclear::Nuclide> nuclides_by_mat;
  for (const nuclear::TapeMaterial& material : tape)
    nuclides_by_mat.emplace(material.mat, material.nuclide);
  Json materials = Json::array(), blocks = Json::array(), cross_material = Json::array();
  Json groups = tape.front().groups();
  for (const nuclear::TapeMaterial& material : tape) {
    const auto [zaid, isomer] = material.nuclide;
    if (groups != material.groups()) groups = nullptr;
    materials.push_back({{"name", nuclear::nuclide_name(material.nuclide)},
                         {"zaid", zaid},
                         {"isomer", isomer},
                         {"mat", material.mat},
                         {"groups", material.groups()},
                         {"low_energy", material.boundaries[0]},
                         {"high_energy", material.boundaries[material.groups()]}});
    nuclides_by_mat[material.mat] = material.nuclide;
    for (const nuclear::TapeBlock& block : material.blocks) {
      Json record = {{"name", nuclear::reaction_name({material.nuclide, block.mt})},
                     {"zaid", zaid},
                     {"isomer", isomer},
                     {"mt", block.mt}};
      const auto partner = nuclides_by_mat.find(block.mat2);
      const bool is_known = partner != nuclides_by_mat.end();
      if (is_known) {
        record["name2"] = nuclear::reaction_name({partner->second, block.mt2});
        record["zaid2"] = partner->second.zaid;
        record["isomer2"] = partner->second.isomer;
      }
      record["mat2"] = block.mat2;
      record["mt2"] = block.mt2;
      record["sum"] = block.sum();
      (is_known ? blocks : cross_material).push_back(std::move(record));
    }
  }
  return {{"kind", "covariances"},
          {"format", "NJOY ERRORR"},
          {"groups", groups},
          {"materials", std::move(materials)},
          {"blocks", std::move(blocks)},
          {"cross_material", std::move(cross_material)}};
}

Json describe_benchmarks(const std::filesystem::path& path) {
  std::vector<std::string> notes;
  Json records = Json::array();
  for (const Benchmark& benchmark : read_benchmarks(path, notes)) {
    records.push_back({{"name", benchmark.name},
                       {"group", benchmark.group},
                       {"sensitivity", benchmark.sensitivity.value_or("").filename().string()},
                       {"measured", or_null(benchmark.measured)},
                       {"measured_sd", or_null(benchmark.measured_sd)},
                       {"calculated", or_null(benchmark.calculated)},
                       {"calculated_sd", or_null(benchmark.calculated_sd)},
                       {"residual", or_null(benchmark.residual)}});
  }
  return {
      {"kind", "benchmarks"}, {"experiments", records.size()}, {"benchmarks", std::move(records)}};
}

Json describe_numbers(const NumberTable& table) {
  const Matrix& values = table.values;
  return {{"kind", "numbers"},
          {"rows", values.rows()},
          {"columns", values.cols()},
          {"row_names", table.row_names},
          {"column_names", table.column_names},
          {"symmetric", values.rows() == values.cols() && !first_asymmetry(values)},
          {"smallest", values.minCoeff()},
          {"largest", values.maxCoeff()},
          {"sum", values.sum()}};
}

// Its datasets, with the value of each that is one number or one line.
void list_datasets(const Hdf5Group& group, const std::string& prefix, Json& records) {
  // These also end a walk through links that form a loop.
  constexpr std::size_t MOST_MEMBERS = 64, MOST_RECORDS = 2000, LONGEST_PATH = 256;
  const std::vector<std::string> members = group.members();
  if (members.size() > MOST_MEMBERS || prefix.size() > LONGEST_PATH ||
      prefix == "/prior_covariance/") {
    records.push_back(
        {{"path", prefix}, {"shape", ""}, {"value", fmt::format("{} members", members.size())}});
    return;
  }
  for (const std::string& member : members) {
    if (records.size() >= MOST_RECORDS) return;
    if (prefix + member == "/checkpoint") continue;
    if (group.has_group(member)) {
      list_datasets(group.group(member), prefix + member + '/', records);
      continue;
    }
    const Hdf5Dataset dataset = group.dataset(member);
    const bool is_single = dataset.shape().empty();
    std::string value = is_single ? dataset.read_strings().at(0) : "";
    if (value.find('\n') != std::string::npos) {
      value = fmt::format("{} lines", std::ranges::count(value, '\n'));
    }
    records.push_back({{"path", prefix + member},
                       {"shape", is_single ? "" : shape_text(dataset.shape())},
                       {"value", value}});
  }
}

Json describe_hdf5(const std::filesystem::path& path) {
  const Hdf5File file = Hdf5File::open(path);
  const std::optional<std::string> command = command_that_wrote(file);
  if (!command || file.has("target_sensitivity")) return describe_problem(read_problem(path));
  Json datasets = Json::array();
  list_datasets(file, "/", datasets);
  const bool has_rows = file.has_group("rows") && file.has("rows/name");
  Json contents = {{"kind", file.integer_attribute("finished") == 0 ? "checkpoint" : "results"},
                   {"command", *command},
                   {"version", file.text_attribute("version").value_or("")},
                   {"format_version", file.integer_attribute("format_version").value_or(0)},
                   {"row_names", has_rows ? file.dataset("rows/name").read_strings()
                                          : std::vector<std::string>()},
                   {"datasets", std::move(datasets)}};
  if (file.has("checkpoint")) contents["samples"] = file.integer_attribute("samples").value_or(0);
  return contents;
}

}  // namespace

Json describe_problem(const covariance::Problem& problem) {
  const covariance::Responses& responses = problem.responses;
  const covariance::ParameterLabels& labels = problem.labels;
  Index blocks = 0, entries = 0;
  problem.prior->for_each_block([&](const covariance::PriorBlock& block) {
    ++blocks;
    entries += block.values.size();
  });
  std::set<nuclear::Nuclide> nuclides;
  for (std::size_t j = 0; j < labels.zaid.size(); ++j) {
    nuclides.insert({static_cast<int>(labels.zaid[j]),
                     labels.isomer.empty() ? 0 : static_cast<int>(labels.isomer[j])});
  }
  Json nuclide_names = Json::array(), matrices = Json::array();
  for (const nuclear::Nuclide& nuclide : nuclides)
    nuclide_names.push_back(nuclear::nuclide_name(nuclide));
  for (const auto& [name, matrix] : responses.matrices) matrices.push_back(name);
  Json groups;
  if (!labels.group.empty()) groups = std::ranges::max(labels.group);
  return {{"kind", "problem"},
          {"experiments", responses.experiments()},
          {"targets", responses.targets()},
          {"parameters", problem.parameters()},
          {"groups", groups},
          {"nuclides", nuclide_names},
          {"prior_blocks", blocks},
          {"prior_entries", entries},
          {"has_residual", responses.residual.has_value()},
          {"has_method_covariance", responses.method_covariance.has_value()},
          {"experiment_names", responses.experiment_names},
          {"experiment_groups",
           std::set(responses.experiment_groups.begin(), responses.experiment_groups.end())},
          {"target_names", responses.target_names},
          {"matrices", matrices}};
}

Json describe_file(const std::filesystem::path& path) {
  require_readable(path);
  if (Hdf5File::is_hdf5(path)) return describe_hdf5(path);
  const std::string file = path.string();
  {
    const std::string text = read_text_file(path, limits::DATA_FILE_BYTES);
    switch (format_of(text, file)) {
      case NuclearFormat::sdf:
        return describe_sensitivities(parse_sdf(text, file), "SCALE sdf");
      case NuclearFormat::serpent:
        return describe_sensitivities(parse_serpent(text, file), "Serpent");
      case NuclearFormat::errorr:
        return describe_tape(parse_errorr(text, file));
      case NuclearFormat::other:
        break;
    }
  }
  if (is_benchmark_table(path)) return describe_benchmarks(path);
  try {
    return describe_numbers(read_number_table(path));
  } catch (const InputError& error) {
    throw InputError(
        "{} (it was read as a table, since it does not begin as an .sdf, Serpent, "
        "ERRORR or HDF5 file does)",
        error.what());
  }
}

}  // namespace abic::io
