#include "abic/io/results/import_document.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "abic/core/interruption.h"
#include "abic/io/base/document_forms.h"
#include "abic/io/base/output_file.h"
#include "abic/io/base/summary.h"
#include "abic/io/results/prior_document.h"
#include "abic/io/store/format_1.h"
#include "abic/io/store/problem_file.h"

namespace abic::io {
namespace {

std::vector<std::string> nuclide_names(const covariance::ParameterLabels& labels) {
  std::set<nuclear::Nuclide> nuclides;
  for (std::size_t j = 0; j < labels.zaid.size(); ++j) {
    const std::int64_t isomer = labels.isomer.empty() ? 0 : labels.isomer[j];
    nuclides.insert({static_cast<int>(labels.zaid[j]), static_cast<int>(isomer)});
  }
  std::vector<std::string> names;
  names.reserve(nuclides.size());
  for (const nuclear::Nuclide& nuclide : nuclides) names.push_back(nuclear::nuclide_name(nuclide));
  return names;
}

// What only the import knows.
Document describe_import(const nuclear::ImportResults& results) {
  const covariance::Provenance& provenance = *results.problem->provenance;
  return Document()
      .add("without_covariance", missing_node(provenance.missing))
      .merge(document_of(results.prior_review))
      .add("inputs", files_node(provenance.files), Shown::in_file)
      .add("notes", results.notes);
}

}  // namespace

Document describe_problem(const covariance::Problem& problem) {
  const covariance::Responses& responses = problem.responses;
  Index blocks = 0, entries = 0;
  problem.prior->for_each_block([&](const covariance::PriorBlock& block) {
    throw_if_stopped();
    ++blocks;
    entries += block.values.size();
  });
  const std::vector<std::int64_t>& energy_groups = problem.labels.group;
  const std::set<std::string> groups(responses.experiment_groups.begin(),
                                     responses.experiment_groups.end());
  std::vector<std::string> matrices;
  matrices.reserve(responses.matrices.size());
  for (const auto& [name, matrix] : responses.matrices) matrices.push_back(name);
  return Document()
      .add("kind", "problem")
      .add("experiments", responses.experiments())
      .add("targets", responses.targets())
      .add("parameters", problem.parameters())
      .add("groups",
           energy_groups.empty() ? node_of(std::nan("")) : node_of(std::ranges::max(energy_groups)))
      .add("nuclides", nuclide_names(problem.labels))
      .add("prior_blocks", blocks)
      .add("prior_entries", entries)
      .add("has_residual", responses.residual.has_value())
      .add("has_method_covariance", responses.method_covariance.has_value())
      .add("experiment_names", responses.experiment_names)
      .add("experiment_groups", std::vector(groups.begin(), groups.end()))
      .add("target_names", responses.target_names)
      .add("matrices", matrices);
}

Document document_of(const nuclear::ImportResults& results) {
  return describe_problem(*results.problem).merge(describe_import(results));
}

void write_import(const Hdf5Group& file, const nuclear::ImportResults& results,
                  const std::string& job) {
  write_problem(file, *results.problem);
  file.write("notes", results.notes);
  file.write("import/job", job);
  write_document(file.group("import"), describe_import(results));
}

Document read_import_document(const std::filesystem::path& path) {
  Document document = describe_problem(read_problem(path));
  const Hdf5File file = Hdf5File::open(path);
  if (command_that_wrote(file) != "import" || !file.has_group("import")) {
    return document.add("without_covariance", Node(Node::Type::record, {0}))
        .add("notes", std::vector<std::string>());
  }
  const Hdf5Group omissions = file.group("import");
  const bool is_format_1 = file.integer_attribute("format_version") == 1;
  return document.merge(is_format_1 ? format_1::read_document(omissions, "import")
                                    : read_document(omissions));
}

std::string import_summary(const View& results) {
  Summary summary;
  summary.add_facts(results);
  constexpr std::size_t SHOWN_REACTIONS = 20;
  add_missing(summary, results, SHOWN_REACTIONS);
  add_repair(summary, results);
  return summary.text();
}

}  // namespace abic::io
