#include "abic/io/results/adjustment_summary.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "abic/adjust/rankings.h"
#include "abic/io/base/summary.h"

namespace abic::io {
namespace {

constexpr double PERCENT = 100;
// The JSON and the CSV tables have all that these limits leave out.
constexpr Index SHOWN_RECORDS = 8;
constexpr Index SHOWN_THETAS = 5;
constexpr Index DETAILED_TARGETS = 3;

std::string cell(const View& number, std::string_view format, double unit = 1) {
  return number_text(unit * number.number(), format);
}

void add_titled(Summary& summary, const std::string& title, const TextTable& table) {
  summary.add_line();
  summary.add_line(title);
  summary.add_table(table);
}

std::string theta_text(const View& theta) {
  std::vector<std::string> values;
  for (Index k = 0; k < std::min(SHOWN_THETAS, theta.size()); ++k) {
    values.push_back(cell(theta[k], "{:.3g}"));
  }
  if (theta.size() > SHOWN_THETAS) values.emplace_back("...");
  return fmt::format("{}", fmt::join(values, " "));
}

void add_models(Summary& summary, const View& results) {
  summary.add_line(fmt::format("Models of the method error, on {} of {} experiments",
                               results["degrees_of_freedom"].integer(),
                               results["experiments"].size()));
  TextTable table({"model", "q", "ABIC", "weight", "chi2", "p", "theta"});
  for (const View& row : results["rows"].items()) {
    table.add_row({row["name"].text(), cell(row["q"], "{}"), cell(row["abic"], "{:.2f}"),
                   cell(row["weight"], "{:.3f}"), cell(row["chi2"], "{:.2f}"),
                   cell(row["p_value"], "{:.3g}"), theta_text(row["theta"])});
  }
  summary.add_table(table);
}

void add_experiments(Summary& summary, const View& results) {
  TextTable table({"experiment", "status", "before", "sd", "after", "sd", "chi2", "delta chi2",
                   "predicted", "sd", "c_k", "E"},
                  2);
  for (Index i = 0; i < results["experiments"].size(); ++i) {
    const View experiment = results["experiments"][i];
    table.add_row({experiment["name"].text(), experiment["status"].text(),
                   cell(experiment["residual"], "{:+.3f}", PERCENT),
                   cell(experiment["residual_sd"], "{:.3f}", PERCENT),
                   cell(experiment["residual_after"], "{:+.3f}", PERCENT),
                   cell(experiment["residual_after_sd"], "{:.3f}", PERCENT),
                   cell(experiment["individual_chi2"], "{:.2f}"),
                   cell(experiment["delta_chi2"], "{:.2f}"),
                   cell(experiment["left_out_prediction"], "{:+.3f}", PERCENT),
                   cell(experiment["left_out_sd"], "{:.3f}", PERCENT),
                   cell(results["similarity"][i][0], "{:.3f}"),
                   cell(results["similarity_e"][i][0], "{:.3f}")});
  }
  add_titled(summary,
             fmt::format("Experiments: residuals in %; chi2 and predictions from the others under "
                         "the stated Vm; similarity to {}",
                         results["target_names"][0].text()),
             table);
}

// `kind` is "nuclide" or "reaction".
void add_shares(Summary& summary, const View& results, const std::string& kind,
                const std::string& target) {
  const auto root_text = [](const View& variance) {
    return number_text(PERCENT * adjust::signed_root(variance.number()), "{:.3f}");
  };
  TextTable table({kind, "before", "after"});
  Index shown = 0;
  for (const View& share : results["uncertainty_by_" + kind].items()) {
    if (share["target"].text() != target) continue;
    table.add_row(
        {share["name"].text(), root_text(share["prior_variance"]), root_text(share["variance"])});
    if (++shown == SHOWN_RECORDS) break;
  }
  if (shown == 0) return;
  add_titled(summary,
             fmt::format("Largest uncertainties of {} by {}, in %: signed roots of shares of the "
                         "variance",
                         target, kind),
             table);
}

void add_target(Summary& summary, const View& results, Index target) {
  const std::string name = results["target_names"][target].text();
  TextTable table({"model", "shift", "sd"});
  for (const View& row : results["rows"].items()) {
    table.add_row({row["name"].text(), cell(row["shift"][target], "{:+.4f}", PERCENT),
                   cell(row["sd"][target], "{:.4f}", PERCENT)});
  }
  add_titled(summary, fmt::format("{} by model, in %", name), table);
  add_shares(summary, results, "nuclide", name);
  add_shares(summary, results, "reaction", name);
}

void add_shifts(Summary& summary, const View& ranking) {
  if (ranking.empty()) return;
  std::string title = "Parameters that moved most";
  std::vector<View> shifts;
  for (Index i = 0; i < std::min(SHOWN_RECORDS, ranking.size()); ++i) shifts.push_back(ranking[i]);
  const auto lacks_sd = [](const View& shift) { return std::isnan(shift["sd"].number()); };
  if (std::ranges::any_of(shifts, lacks_sd)) {
    title += "; those with no sd after have a negative variance, as M is indefinite";
  }
  std::vector<RecordColumn> columns = {{"parameter", "name"}};
  if (shifts.front()["group"].integer() != 0) {
    columns.insert(columns.end(), {{"group", "group", "{}"}, {"from eV", "low_energy", "{:.3g}"}});
  }
  columns.insert(columns.end(), {{"sigmas", "shift_in_sigmas", "{:+.2f}"},
                                 {"shift %", "shift", "{:+.3f}", PERCENT},
                                 {"sd before", "prior_sd", "{:.3f}", PERCENT},
                                 {"sd after", "sd", "{:.3f}", PERCENT}});
  summary.add_records(title, shifts, columns);
}

}  // namespace

std::string adjustment_summary(const View& document) {
  Summary summary;
  add_models(summary, document);
  add_experiments(summary, document);
  const Index targets = document["targets"].size();
  for (Index j = 0; j < std::min(DETAILED_TARGETS, targets); ++j) add_target(summary, document, j);
  if (targets > DETAILED_TARGETS) summary.add_line("For the other targets, see --json or --csv.");
  add_shifts(summary, document["largest_shifts"]);
  summary.add_records(fmt::format("Targets, adjusted with {}", document["adopted"].text()),
                      document["targets"].items(),
                      {{"target", "name"},
                       {"shift %", "shift", "{:+.4f}", PERCENT},
                       {"sd before %", "prior_sd", "{:.4f}", PERCENT},
                       {"sd after %", "sd", "{:.4f}", PERCENT},
                       {"calculated", "calculated", "{:.5f}"},
                       {"adjusted", "adjusted", "{:.5f}"},
                       {"sd", "adjusted_sd", "{:.5f}"}});
  return summary.text();
}

}  // namespace abic::io
