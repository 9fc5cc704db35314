#include "abic/io/results/study_summary.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>

#include "abic/io/base/summary.h"
#include "abic/io/results/prior_document.h"

namespace abic::io {
namespace {

// The value itself, or one target's if it is a list.
double for_target(const View& value, Index target) {
  return (value.is_list() ? value[target] : value).number();
}

// "<key>" with its "<key>_se", in units of `unit`.
std::string estimate_text(const View& record, const std::string& key, Index target = 0,
                          double unit = 1) {
  if (std::isnan(for_target(record[key], target))) return "-";
  return with_uncertainty(for_target(record[key], target) / unit,
                          for_target(record[key + "_se"], target) / unit);
}

bool is_lowest(const View& row, const std::string& quantity, Index target) {
  return for_target(row[quantity + "_above_best"], target) == 0;
}

std::string excess_text(const View& row, const std::string& quantity, Index target = 0,
                        double unit = 1) {
  if (is_lowest(row, quantity, target)) return "lowest";
  return estimate_text(row, quantity + "_above_best", target, unit);
}

// Relative to v, unless the target does not depend on the parameters at all.
double unit_of(const View& results, Index target) {
  const double reference = results["reference_variance"][target].number();
  return reference > 0 ? reference : 1;
}

void add_rows(Summary& summary, const View& results, Index target) {
  const double unit = unit_of(results, target);
  summary.add_line(fmt::format(
      "Target \"{}\": variance {:.4g} before adjustment; v = {:.4g} after it, "
      "with the true Vm",
      results["target_names"][target].text(), results["prior_variance"][target].number(),
      results["reference_variance"][target].number()));
  TextTable table({"model", "q", "mean ABIC  ", "u  ", "conditional u/v", "(u - lowest)/v",
                   "coverage", "failed"});
  for (const View& row : results["rows"].items()) {
    table.add_row({row["name"].text(), std::to_string(row["q"].integer()),
                   estimate_text(row, "mean_abic") + (is_lowest(row, "abic", 0) ? " *" : "  "),
                   estimate_text(row, "u", target) + (is_lowest(row, "u", target) ? " *" : "  "),
                   estimate_text(row, "u_conditional", target, unit),
                   excess_text(row, "u", target, unit),
                   fmt::format("{:.1f}%", 100 * row["coverage95"][target].number()),
                   std::to_string(row["failed"].integer())});
  }
  summary.add_table(table);
  summary.add_line();
}

void add_ensemble(Summary& summary, const View& results, const View& ensemble, Index target) {
  const double unit = unit_of(results, target), samples = results["samples"].number();
  summary.add_line(fmt::format("Ensemble \"{}\": each member less the lowest, on the same samples",
                               ensemble["name"].text()));
  TextTable table({"member", "selected", "mean ABIC", "u/v", "conditional u/v"});
  for (const View& member : ensemble["members"].items()) {
    table.add_row({member["name"].text(),
                   fmt::format("{:.1f}%", 100 * member["selected"].number() / samples),
                   excess_text(member, "abic"), excess_text(member, "u", target, unit),
                   excess_text(member, "u_conditional", target, unit)});
  }
  summary.add_table(table);
  summary.add_line();
}

void add_scans(Summary& summary, const View& results, Index target) {
  if (results["scans"].empty()) return;
  TextTable table({"scan of θ", "from", "to", "lowest mean ABIC at", "lowest u at"});
  const auto text = [](const View& theta) { return fmt::format("{:.3g}", theta.number()); };
  for (const View& scan : results["scans"].items()) {
    const View thetas = scan["theta"];
    table.add_row({scan["model"].text(), text(thetas[0]), text(thetas[thetas.size() - 1]),
                   text(scan["theta_of_lowest_abic"]), text(scan["theta_of_lowest_u"][target])});
  }
  summary.add_table(table);
  summary.add_line();
}

void add_thetas(Summary& summary, const View& results) {
  constexpr Index SHOWN = 8;
  TextTable table({"model", "mean θ"}, 2);
  bool has_rows = false;
  for (const View& row : results["rows"].items()) {
    const Vector theta = row["mean_theta"].numbers();
    if (theta.size() == 0) continue;
    const char* more = theta.size() > SHOWN ? "  ..." : "";
    const Vector shown = theta.head(std::min(SHOWN, theta.size()));
    table.add_row({row["name"].text(), fmt::format("{:.3g}{}", fmt::join(shown, "  "), more)});
    has_rows = true;
  }
  if (!has_rows) return;
  summary.add_table(table);
  summary.add_line();
}

}  // namespace

std::string study_summary(const View& results) {
  Summary summary;
  summary.add_line(fmt::format("{} samples of {} experiments, seed {}, {} sampling, truth {}",
                               results["samples"].integer(), results["experiments"].integer(),
                               results["seed"].integer(), results["sampling"].text(),
                               results["truth"].text()));
  if (results["problem"].text() == "synthetic") {
    summary.add_line("The problem is synthetic: it shows the paper's findings, not its digits.");
  }
  summary.add_line();
  for (Index target = 0; target < results["target_names"].size(); ++target) {
    add_rows(summary, results, target);
    for (const View& ensemble : results["ensembles"].items())
      add_ensemble(summary, results, ensemble, target);
    add_scans(summary, results, target);
  }
  add_thetas(summary, results);
  add_repair(summary, results);
  summary.add_line(
      "u is the variance of the adjusted target's error; the conditional u estimates the same");
  summary.add_line(
      "with less noise. Coverage is of the model's own 95% interval. * marks the lowest, and");
  summary.add_line("brackets give the standard error in the last digits.");
  return summary.text();
}

}  // namespace abic::io
