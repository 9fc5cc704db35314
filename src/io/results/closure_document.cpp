#include "abic/io/results/closure_document.h"

#include <fmt/format.h>

#include <map>

#include "abic/io/base/summary.h"

namespace abic::io {
namespace {

using Row = average::ClosureRow;

void add_observable(Summary& summary, const std::vector<View>& rows) {
  TextTable table({"size", "criterion", "bias", "rms error", "stated error", "coverage 95%",
                   "failed", "failed fits"},
                  2);
  for (const View& row : rows) {
    const auto count = [&](const char* key) { return std::to_string(row[key].integer()); };
    const auto estimate = [&](const std::string& key) {
      return with_uncertainty(row[key].number(), row[key + "_se"].number());
    };
    table.add_row({count("size"), row["criterion"].text(), estimate("bias"), estimate("rms_error"),
                   estimate("mean_total"), estimate("coverage95"), count("failed"),
                   count("failed_fits")});
  }
  summary.add_line();
  summary.add_line(fmt::format("\"{}\", whose true value is {}:", rows[0]["observable"].text(),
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
          .add("mean_total", [](const Row& row) { return row.total.mean(); })
          .add("mean_total_se", [](const Row& row) { return row.total.standard_error(); })
          .add("mean_statistical", &Row::mean_statistical)
          .add("mean_systematic", &Row::mean_systematic)
          .add("coverage95", [](const Row& row) { return row.covered.mean(); })
          .add("coverage95_se", [](const Row& row) { return row.covered.standard_error(); })
          .add("failed", &Row::failed)
          .add("failed_fits", &Row::failed_fits)
          .node();
  return Document()
      .add("seed", closure.seed)
      .add("candidates", analysis.candidates().size())
      .add("rows", std::move(columns));
}

std::string closure_summary(const View& results) {
  Summary summary;
  summary.add_line(fmt::format("{} synthetic data sets of each size, and {} candidates for each.",
                               results["samples"].integer(), results["candidates"].integer()));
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
