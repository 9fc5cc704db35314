#include "abic/io/results/adjustment_summary.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "abic/adjust/rankings.h"
#include "abic/io/base/summary.h"
#include "abic/io/results/prior_document.h"
#include "io/results/criticality_document.h"
#include "io/results/robust_summary.h"

namespace abic::io {
namespace {

constexpr double PERCENT = 100;
// The JSON and the CSV tables have all that these limits leave out.
constexpr Index SHOWN_RECORDS = 8;
constexpr Index SHOWN_THETAS = 8;
constexpr Index DETAILED_TARGETS = 3;

std::string cell(const View& number, std::string_view format, double unit = 1) {
  return number_text(unit * number.number(), format);
}

void add_titled(Summary& summary, const std::string& title, const TextTable& table) {
  summary.add_line();
  summary.add_line(title);
  summary.add_table(table);
}

void add_targets(Summary& summary, const View& results) {
  const std::vector<View> targets = results["targets"].items();
  const std::string adopted = results["adopted"].text();
  if (targets.front().has("predicted_sd")) {
    summary.add_records(
        fmt::format("Targets, predicted with {}: what a measurement would show, with the method "
                    "error of their own calculation",
                    adopted),
        targets,
        {{"target", "name"},
         {"shift %", "predicted_shift", "{:+.4f}", PERCENT},
         {"sd %", "predicted_sd", "{:.4f}", PERCENT},
         {"calculated", "calculated", "{:.5f}"},
         {"predicted", "predicted", "{:.5f}"},
         {"sd", "predicted_value_sd", "{:.5f}"}});
    const auto is_unknown = [](const View& target) {
      return std::isnan(target["predicted_sd"].number());
    };
    if (std::ranges::any_of(targets, is_unknown)) {
      summary.add_line(
          "A dash is where the model does not say; the target may need a group or a "
          "calculated_sd.");
    }
  }
  summary.add_records(fmt::format("Targets, adjusted with {}: the nuclear data alone", adopted),
                      targets,
                      {{"target", "name"},
                       {"shift %", "shift", "{:+.4f}", PERCENT},
                       {"sd before %", "prior_sd", "{:.4f}", PERCENT},
                       {"sd after %", "sd", "{:.4f}", PERCENT},
                       {"calculated", "calculated", "{:.5f}"},
                       {"adjusted", "adjusted", "{:.5f}"},
                       {"sd", "adjusted_sd", "{:.5f}"}});
}

void add_validation(Summary& summary, const View& results) {
  if (!results.has("validation")) return;
  const View counts = results["validation"];
  const Index groups = counts["groups"].integer(), folds = counts["folds"].integer();
  summary.add_line();
  if (counts["experiments"].integer() == 0) {
    summary.add_line("No group of experiments could be predicted from others.");
    return;
  }
  const bool are_alone = groups == results["degrees_of_freedom"].integer();
  summary.add_line(fmt::format(
      "With each of the {} {} predicted from the others{}, {} of {} experiments fall inside their "
      "95% intervals.",
      groups, are_alone ? "experiments" : "groups",
      folds > 0 && folds < groups ? fmt::format(", and theta fitted in {} folds", folds) : "",
      counts["inside"].integer(), counts["experiments"].integer()));
}

void add_models(Summary& summary, const View& results) {
  TextTable table({"model", "q", "ABIC", "weight", "chi2", "p"});
  for (const View& row : results["rows"].items()) {
    table.add_row({row["name"].text(), cell(row["q"], "{}"), cell(row["abic"], "{:.2f}"),
                   cell(row["weight"], "{:.3f}"), cell(row["chi2"], "{:.2f}"),
                   cell(row["p_value"], "{:.3g}")});
  }
  add_titled(summary,
             fmt::format("Models of the method error, on {} of {} experiments",
                         results["degrees_of_freedom"].integer(), results["experiments"].size()),
             table);
}

// The cells of one θ: what it is, its size, and its interval.
std::vector<std::string> theta_cells(const View& row, Index k) {
  if (!row.has("size")) return {"theta", cell(row["theta"][k], "{:.3g}"), "-", "-"};
  const std::string meaning = row["theta_meanings"][k].text();
  const std::string title = meaning == "sd"       ? "sd %"
                            : meaning == "factor" ? "factor on sds"
                                                  : meaning;
  std::vector<std::string> cells = {title};
  for (const char* key : {"size", "size_low", "size_high"}) {
    cells.push_back(cell(row[key][k], "{:.3g}", meaning == "sd" ? PERCENT : 1));
  }
  return cells;
}

void add_thetas(Summary& summary, const View& results) {
  TextTable table({"model", "term", "as", "fitted", "from", "to"}, 3);
  bool has_any = false;
  std::vector<std::string> held;
  for (const View& row : results["rows"].items()) {
    const Index q = row["q"].integer();
    // An ensemble's selection repeats a model's row.
    if (q == 0 || row["name"].text().ends_with(".select")) continue;
    has_any = true;
    if (row.has("interval") && row["interval"].text() != "profile")
      held.push_back(row["name"].text());
    std::vector<Index> shown(q);
    std::iota(shown.begin(), shown.end(), 0);
    if (q > SHOWN_THETAS) {
      const View theta = row["theta"];
      std::ranges::stable_sort(shown, std::greater(), [&](Index k) { return theta[k].number(); });
      shown.resize(SHOWN_THETAS);
    }
    for (const Index k : shown) {
      std::vector<std::string> cells = theta_cells(row, k);
      cells.insert(cells.begin(), {row["name"].text(), row["theta_labels"][k].text()});
      table.add_row(std::move(cells));
    }
    if (q <= SHOWN_THETAS) continue;
    table.add_row(
        {row["name"].text(), fmt::format("{} no larger", q - SHOWN_THETAS), "", "", "", ""});
  }
  if (!has_any) return;
  add_titled(summary, "Fitted theta, with 95% profile intervals", table);
  if (held.empty()) return;
  summary.add_line(
      fmt::format("In {}, an interval holds the other theta at their fit.", fmt::join(held, ", ")));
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
  TextTable table({"model", "predicted shift", "sd", "data's shift", "sd"});
  for (const View& row : results["rows"].items()) {
    const auto predicted = [&](const char* key, std::string_view format) {
      return row.has(key) ? cell(row[key][target], format, PERCENT) : "-";
    };
    table.add_row({row["name"].text(), predicted("predicted_shift", "{:+.4f}"),
                   predicted("predicted_sd", "{:.4f}"),
                   cell(row["shift"][target], "{:+.4f}", PERCENT),
                   cell(row["sd"][target], "{:.4f}", PERCENT)});
  }
  add_titled(summary, fmt::format("{} by model, in %", name), table);
  add_shares(summary, results, "nuclide", name);
  add_shares(summary, results, "reaction", name);
  add_worth(summary, results, name);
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

void add_assumed(Summary& summary, const View& results) {
  if (!results.has("assumed_uncertainty")) return;
  summary.add_records("Shares of each target's variance from reactions with an assumed sd",
                      results["assumed_uncertainty"].items(),
                      {{"target", "target"},
                       {"largest", "largest"},
                       {"before %", "prior_share", "{:.1f}", PERCENT},
                       {"after %", "share", "{:.1f}", PERCENT}});
}

}  // namespace

std::string adjustment_summary(const View& document) {
  Summary summary;
  add_targets(summary, document);
  add_criticality(summary, document);
  add_libraries(summary, document);
  add_validation(summary, document);
  if (document.has("robust")) add_robust_findings(summary, document["robust"]);
  add_models(summary, document);
  add_thetas(summary, document);
  add_experiments(summary, document);
  const Index targets = document["targets"].size();
  for (Index j = 0; j < std::min(DETAILED_TARGETS, targets); ++j) add_target(summary, document, j);
  if (targets > DETAILED_TARGETS) summary.add_line("For the other targets, see --json or --csv.");
  add_shifts(summary, document["largest_shifts"]);
  add_repair(summary, document);
  add_missing(summary, document, SHOWN_RECORDS);
  add_assumed(summary, document);
  // Each part begins with an empty line, which the first does not need.
  return summary.text().substr(1);
}

}  // namespace abic::io
