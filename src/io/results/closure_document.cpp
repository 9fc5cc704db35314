#include "abic/io/results/closure_document.h"

#include <fmt/format.h>

#include <map>

#include "abic/io/base/summary.h"

namespace abic::io {
namespace {

using Row = average::ClosureRow;

void add_observable(Summary& summary, const std::vector<View>& rows) {
  std::vector<std::pair<std::string, std::string>> estimates = {
      {"bias", "bias"},
      {"rms error", "rms_error"},
      {"stated error", "mean_stated_error"},
      {"covers", "error_coverage95"},
      {"total error", "mean_total"},
      {"covers", "coverage95"}};
  // Release 1.0.0 stored only the total error.
  std::erase_if(estimates, [&](const auto& column) { return !rows[0].has(column.second); });
  std::vector<std::string> header = {"size", "criterion"};
  for (const auto& [heading, key] : estimates) header.push_back(heading);
  header.insert(header.end(), {"failed", "failed fits"});
  TextTable table(header, 2);
  for (const View& row : rows) {
    const auto count = [&](const char* key) { return std::to_string(row[key].integer()); };
    std::vector<std::string> cells = {row["size"].integer() > 0 ? count("size") : "-",
                                      row["criterion"].text()};
    for (const auto& [heading, key] : estimates) {
      cells.push_back(with_uncertainty(row[key].number(), row[key + "_se"].number()));
    }
    cells.insert(cells.end(), {count("failed"), count("failed_fits")});
    table.add_row(std::move(cells));
  }
  summary.add_line();
  summary.add_line(fmt::format("\"{}\", whose true value is {:.8g}:", rows[0]["observable"].text(),
                               rows[0]["truth"].number()));
  summary.add_table(table);
}

}  // namespace

Document document_of(const average::Closure& closure, const std::vector<Row>& rows) {
  const average::Analysis& analysis = closure.analysis;
  Node columns =
      Columns(rows)
          .add("size", &Row::size)
          .add("criterion", [](const Row& row) { return average::CRITERION_NAMES[row.criterion]; })
          .add("observable",
               [&](const Row& row) { return analysis.observables[row.observable].name; })
          .add("truth", [&](const Row& row) { return closure.truth.observables[row.observable]; })
          .add("bias", [](const Row& row) { return row.error.mean(); })
          .add("bias_se", [](const Row& row) { return row.error.standard_error(); })
          .add("rms_error", &Row::rms_error)
          .add("rms_error_se", &Row::rms_error_se)
          .add("mean_stated_error", [](const Row& row) { return row.stated.mean(); })
          .add("mean_stated_error_se", [](const Row& row) { return row.stated.standard_error(); })
          .add("error_coverage95", [](const Row& row) { return row.covered_by_stated.mean(); })
          .add("error_coverage95_se",
               [](const Row& row) { return row.covered_by_stated.standard_error(); })
          .add("mean_total", [](const Row& row) { return row.total.mean(); })
          .add("mean_total_se", [](const Row& row) { return row.total.standard_error(); })
          .add("mean_statistical", &Row::mean_statistical)
          .add("mean_systematic", &Row::mean_systematic)
          .add("coverage95", [](const Row& row) { return row.covered.mean(); })
          .add("coverage95_se", [](const Row& row) { return row.covered.standard_error(); })
          .add("failed", &Row::failed)
          .add("failed_fits", &Row::failed_fits)
          .node();
  Document document;
  document.add("seed", closure.seed)
      .add("candidates", analysis.count_candidates())
      .add("tau_int", closure.truth.integrated_time());
  if (closure.truth.fitted) document.add("truth_candidate", closure.truth.fitted->label);
  return document.add("rows", std::move(columns));
}

std::string closure_summary(const View& results) {
  Summary summary;
  summary.add_line(fmt::format("{} synthetic data sets of each size, and {} candidates for each.",
                               results["samples"].integer(), results["candidates"].integer()));
  if (results.has("truth_candidate")) {
    summary.add_line(fmt::format("The truth is {} as fitted to the data, with their noise.",
                                 results["truth_candidate"].text()));
  }
  if (results.has("tau_int") && results["tau_int"].number() != 0.5) {
    summary.add_line(fmt::format("The noise has an integrated autocorrelation time of {:.3g}.",
                                 results["tau_int"].number()));
  }
  std::vector<std::string> observables;
  std::map<std::string, std::vector<View>> rows_of;
  for (const View& row : results["rows"].items()) {
    const std::string name = row["observable"].text();
    if (!rows_of.contains(name)) observables.push_back(name);
    rows_of[name].push_back(row);
  }
  for (const std::string& name : observables) add_observable(summary, rows_of[name]);
  return summary.text();
}

}  // namespace abic::io
