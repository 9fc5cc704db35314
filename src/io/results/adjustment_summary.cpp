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

// A target's value in its printed unit, with digits enough for two of `sd`.
std::string value_text(const View& target, const std::string& key, double sd) {
  constexpr double PCM = 1e5;
  const bool is_in_pcm = target.has("printed_in") && target["printed_in"].text() == "pcm";
  const double unit = is_in_pcm ? PCM : 1, value = unit * target[key].number();
  if (!std::isfinite(value)) return "-";
  const double size = unit * std::abs(target["calculated"].number());
  const int first = size > 0 ? static_cast<int>(std::floor(std::log10(size))) : 0;
  // A k-eff has five decimals, whatever its sd.
  int last = is_in_pcm || (first != 0 && first != -1) ? first - 3 : -5;
  if (std::isfinite(sd) && unit * sd > 1e-9 * size) {
    last = std::min(last, static_cast<int>(std::floor(std::log10(unit * sd))) - 1);
  }
  const std::string text =
      first < -3 || first > 5
          ? fmt::format("{:.{}f}e{:+03}", value / std::pow(10, first), first - last, first)
          : fmt::format("{:.{}f}", value, std::max(0, -last));
  return is_in_pcm ? text + " pcm" : text;
}

// Each column is a heading and a key. The relative ones are in %, and the last of the `values` is
// their sd.
using Headings = std::vector<std::pair<std::string, std::string>>;
void add_target_table(Summary& summary, const std::string& title, const std::vector<View>& targets,
                      const Headings& relative, const Headings& values) {
  if (targets.empty()) return;
  std::vector<std::string> header = {"target"};
  for (const auto& [heading, key] : relative) header.push_back(heading);
  for (const auto& [heading, key] : values) header.push_back(heading);
  TextTable table(header);
  for (const View& target : targets) {
    std::vector<std::string> cells = {target["name"].text()};
    for (const auto& [heading, key] : relative) {
      cells.push_back(cell(target[key], key.ends_with("shift") ? "{:+.4f}" : "{:.4f}", PERCENT));
    }
    const double sd = target[values.back().second].number();
    for (const auto& [heading, key] : values) cells.push_back(value_text(target, key, sd));
    table.add_row(std::move(cells));
  }
  add_titled(summary, title, table);
}

void add_targets(Summary& summary, const View& results) {
  const std::vector<View> targets = results["targets"].items();
  const std::string adopted = results["adopted"].text();
  if (!targets.empty() && targets.front().has("predicted_sd")) {
    add_target_table(
        summary,
        fmt::format("Targets, predicted with {}: what a measurement would show, with the method "
                    "error of their own calculation",
                    adopted),
        targets, {{"shift %", "predicted_shift"}, {"sd %", "predicted_sd"}},
        {{"calculated", "calculated"}, {"predicted", "predicted"}, {"sd", "predicted_value_sd"}});
    const auto is_unknown = [](const View& target) {
      return std::isnan(target["predicted_sd"].number());
    };
    if (std::ranges::any_of(targets, is_unknown)) {
      summary.add_line(
          "A dash is where the model does not say; the target may need a group or a "
          "calculated_sd.");
    }
  }
  add_target_table(
      summary, fmt::format("Targets, adjusted with {}: the nuclear data alone", adopted), targets,
      {{"shift %", "shift"}, {"sd before %", "prior_sd"}, {"sd after %", "sd"}},
      {{"calculated", "calculated"}, {"adjusted", "adjusted"}, {"sd", "adjusted_sd"}});
}

bool is_measured(const View& results) {
  return results["degrees_of_freedom"].integer() > 0;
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

// Each experiment's cells are followed by its similarities to the first target, if there is one.
void add_experiment_table(Summary& summary, const View& results, std::string title,
                          const std::vector<RecordColumn>& columns) {
  const View experiments = results["experiments"];
  if (experiments.empty()) return;
  std::vector<std::string> header(columns.size());
  std::ranges::transform(columns, header.begin(), &RecordColumn::heading);
  const bool has_target = !results["target_names"].empty();
  if (has_target) {
    header.insert(header.end(), {"c_k", "E"});
    title += "; similarity to " + results["target_names"][0].text();
  }
  TextTable table(header, std::ranges::count(columns, "", &RecordColumn::format));
  for (Index i = 0; i < experiments.size(); ++i) {
    std::vector<std::string> cells;
    cells.reserve(header.size());
    for (const auto& [heading, key, format, unit] : columns) {
      const View value = experiments[i][key];
      cells.push_back(format.empty() ? value.text() : cell(value, format, unit));
    }
    for (const char* key : {"similarity", "similarity_e"}) {
      if (has_target) cells.push_back(cell(results[key][i][0], "{:.3f}"));
    }
    table.add_row(std::move(cells));
  }
  add_titled(summary, title, table);
}

void add_experiments(Summary& summary, const View& results) {
  add_experiment_table(
      summary, results,
      "Experiments: residuals in %; chi2 and predictions from the others under the stated Vm",
      {{"experiment", "name"},
       {"status", "status"},
       {"before", "residual", "{:+.3f}", PERCENT},
       {"sd", "residual_sd", "{:.3f}", PERCENT},
       {"after", "residual_after", "{:+.3f}", PERCENT},
       {"sd", "residual_after_sd", "{:.3f}", PERCENT},
       {"chi2", "individual_chi2", "{:.2f}"},
       {"delta chi2", "delta_chi2", "{:.2f}"},
       {"predicted", "left_out_prediction", "{:+.3f}", PERCENT},
       {"sd", "left_out_sd", "{:.3f}", PERCENT}});
}

// `kind` is "nuclide" or "reaction".
void add_shares(Summary& summary, const View& results, const std::string& kind,
                const std::string& target) {
  const auto root_text = [](const View& variance) {
    return number_text(PERCENT * adjust::signed_root(variance.number()), "{:.3f}");
  };
  // The table cuts each row to its header.
  TextTable table(is_measured(results) ? std::vector<std::string>{kind, "before", "after"}
                                       : std::vector<std::string>{kind, "share"});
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
  if (is_measured(results)) add_titled(summary, fmt::format("{} by model, in %", name), table);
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

void add_fit(Summary& summary, const View& document) {
  add_targets(summary, document);
  add_criticality(summary, document);
  add_libraries(summary, document);
  add_validation(summary, document);
  if (document.has("robust")) add_robust_findings(summary, document["robust"]);
  add_models(summary, document);
  add_thetas(summary, document);
  add_experiments(summary, document);
}

void add_uncertainties(Summary& summary, const View& document) {
  add_target_table(summary, "Targets: the uncertainty from the nuclear data",
                   document["targets"].items(), {{"sd %", "sd"}},
                   {{"calculated", "calculated"}, {"sd", "adjusted_sd"}});
  add_experiment_table(summary, document, "Experiments: the uncertainty from the nuclear data",
                       {{"experiment", "name"}, {"sd %", "data_sd", "{:.4f}", PERCENT}});
}

}  // namespace

std::string adjustment_summary(const View& document) {
  Summary summary;
  if (is_measured(document)) {
    add_fit(summary, document);
  } else {
    add_uncertainties(summary, document);
  }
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
