#include "abic/io/results/export_document.h"

#include <fmt/format.h>

#include <cmath>

#include "abic/core/text.h"
#include "abic/io/base/summary.h"
#include "abic/io/base/text_file.h"

namespace abic::io {
namespace {

constexpr double PERCENT = 100;
constexpr std::size_t MOST_ROWS = 20;

Node targets_node(const ExportReport& report) {
  const auto entry_of = [](const Vector& list) {
    return [&list](Index j) { return list.size() > 0 ? list[j] : std::nan(""); };
  };
  return Columns(positions(std::ssize(report.target_names)))
      .add("name", [&](Index j) { return report.target_names[j]; })
      .add("shift", entry_of(report.losses.shift))
      .add("applied_shift", entry_of(report.losses.applied_shift))
      .add("lost_share", entry_of(report.losses.lost_share))
      .add("sd", entry_of(report.sd))
      .add("exported_sd", entry_of(report.exported_sd))
      .node();
}

Node tables_node(const std::vector<ExportedTable>& tables) {
  using Row = ExportedTable;
  return Columns(tables)
      .add("file", [](const Row& row) { return utf8_text(row.file); })
      .add("name", [](const Row& row) { return row.entry.name; })
      .add("nuclide",
           [](const Row& row) {
             return row.entry.nuclide ? nuclear::nuclide_name(*row.entry.nuclide) : "";
           })
      .add("changed", [](const Row& row) { return row.entry.is_changed; })
      .node();
}

// Each loss has a column for each of the first few targets.
void add_losses(Summary& summary, const View& results) {
  constexpr Index MOST_TARGETS = 5;
  const std::vector<View> losses = results["not_applied"].items();
  if (losses.empty()) return;
  const Index targets = std::min(losses.front()["share"].size(), MOST_TARGETS);
  std::vector<std::string> header = {"name", "cause", "largest %"};
  for (Index j = 0; j < targets; ++j) header.push_back(results["targets"][j]["name"].text() + " %");
  TextTable table(header, 2);
  for (std::size_t i = 0; i < std::min(losses.size(), MOST_ROWS); ++i) {
    const View& loss = losses[i];
    std::vector<std::string> cells = {loss["name"].text(), loss["cause"].text(),
                                      number_text(PERCENT * loss["largest"].number(), "{:.3f}")};
    for (Index j = 0; j < targets; ++j) {
      cells.push_back(number_text(PERCENT * loss["share"][j].number(), "{:.2f}"));
    }
    table.add_row(std::move(cells));
  }
  summary.add_line();
  summary.add_line(fmt::format("Not applied, with the largest part of a factor{}",
                               targets > 0 ? " and the share of each target's shift" : ""));
  summary.add_table(table);
  if (losses.size() > MOST_ROWS) {
    summary.add_line(fmt::format("and {} more", losses.size() - MOST_ROWS));
  }
}

}  // namespace

Document document_of(const ExportReport& report) {
  using nuclear::Loss;
  const auto& reactions = report.covariance_reactions;
  return Document()
      .add("files",
           column_of(std::ssize(report.files), [&](Index i) { return utf8_text(report.files[i]); }))
      .add("tables", tables_node(report.tables))
      .add("not_applied", Columns(report.losses.losses)
                              .add("name", &Loss::name)
                              .add("cause", &Loss::cause)
                              .add("largest", &Loss::largest)
                              .add("shift", &Loss::shift)
                              .add("share", &Loss::share))
      .add("covariance_reactions",
           column_of(std::ssize(reactions),
                     [&](Index i) { return nuclear::reaction_name(reactions[i]); }))
      .add("targets", targets_node(report))
      .add("notes", report.notes);
}

std::string export_summary(const View& results) {
  Summary summary;
  summary.add_line(fmt::format("Wrote {}.", some_of(results["files"].texts(), 6)));
  std::vector<View> changed = results["tables"].items();
  const std::size_t tables = changed.size();
  std::erase_if(changed, [](const View& table) { return table["changed"].integer() == 0; });
  if (tables > 0 && changed.empty()) summary.add_line("No ACE table has changed.");
  summary.add_records(fmt::format("{} of {} ACE tables have changed", changed.size(), tables),
                      changed, {{"table", "name"}, {"nuclide", "nuclide"}, {"file", "file"}},
                      MOST_ROWS);
  add_losses(summary, results);
  const std::vector<View> targets = results["targets"].items();
  if (tables > 0) {
    summary.add_records("Targets, under the factors and under what the ACE files have of them",
                        targets,
                        {{"target", "name"},
                         {"shift %", "shift", "{:.4f}", PERCENT},
                         {"applied %", "applied_shift", "{:.4f}", PERCENT},
                         {"share lost %", "lost_share", "{:.2f}", PERCENT}},
                        MOST_ROWS);
  }
  if (const Index reactions = results["covariance_reactions"].size(); reactions > 0) {
    summary.add_records(
        fmt::format(
            "Targets, as adjusted and with the tape's {} reactions in place of their priors",
            reactions),
        targets,
        {{"target", "name"},
         {"sd %", "sd", "{:.4f}", PERCENT},
         {"with the tape %", "exported_sd", "{:.4f}", PERCENT}},
        MOST_ROWS);
  }
  return summary.text();
}

}  // namespace abic::io
