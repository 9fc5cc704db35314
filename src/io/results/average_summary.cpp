#include "abic/io/results/average_summary.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "abic/average/results.h"
#include "abic/io/base/summary.h"

namespace abic::io {
namespace {

// These keep a table within a terminal's height and width.
constexpr std::size_t MOST_LISTED = 20;
constexpr std::size_t MOST_LISTED_OBSERVABLES = 3;
constexpr double LEAST_LISTED_SHARE = 0.05;

// The headings of an average's cells.
const std::vector<std::string> AVERAGE_HEADINGS = {"average", "statistical", "systematic", "total"};

// Ends a row with an average and the published errors. `number` reads one of the average's members.
// BPIC and the results of release 1.0.0 have no `error`, and show the total in its place.
template <class Number>
std::vector<std::string> with_average(std::vector<std::string> cells, const View& average,
                                      const Number& number) {
  const View error = average[average.has("error") ? "error" : "total"];
  cells.push_back(with_uncertainty(number(average["mean"]), number(error)));
  for (const char* key : {"statistical", "systematic", "total"}) {
    cells.push_back(number_text(number(average[key]), "{:.2g}"));
  }
  return cells;
}

void add_autocorrelation(Summary& summary, const View& autocorrelation) {
  const double time = autocorrelation["tau_int"].number();
  if (!std::isfinite(time)) return;
  summary.add_line(
      fmt::format("The integrated autocorrelation time is {}; independent samples have 0.5.",
                  with_uncertainty(time, autocorrelation["tau_int_se"].number())));
}

void add_ensembles(Summary& summary, const View& ensembles) {
  TextTable table({"ensemble", "points", "samples", "autocorrelation time"});
  for (const View& one : ensembles.items()) {
    table.add_row({one["name"].text(), std::to_string(one["points"].integer()),
                   std::to_string(one["samples"].integer()),
                   with_uncertainty(one["tau_int"].number(), one["tau_int_se"].number())});
  }
  summary.add_line();
  summary.add_table(table);
}

void add_averages(Summary& summary, const View& results) {
  const std::string leading = results["criterion"].text();
  std::vector<std::string> criteria = {leading};
  for (const std::string& criterion : results["averages"].keys()) {
    if (criterion != leading) criteria.push_back(criterion);
  }
  std::vector<std::string> header = {"observable", "criterion"};
  header.insert(header.end(), AVERAGE_HEADINGS.begin(), AVERAGE_HEADINGS.end());
  TextTable table(header, 2);
  for (const std::string& name : results["observables"].texts()) {
    for (const std::string& criterion : criteria) {
      const View average = results["averages"][criterion][name];
      table.add_row(with_average({criterion == leading ? name : "", criterion}, average,
                                 [](const View& part) { return part.number(); }));
    }
  }
  summary.add_table(table);
  if (results.has("observable_covariance") && results["averages"].has("BPIC")) {
    summary.add_line();
    summary.add_line("In brackets is the error to quote. BPIC has none, and shows its total.");
  }
  if (results.has("ensembles") && results["ensembles"].size() > 1) {
    add_ensembles(summary, results["ensembles"]);
  } else if (results.has("autocorrelation")) {
    add_autocorrelation(summary, results["autocorrelation"]);
  }
}

// Each group, above those of its sources that matter.
void add_budget(Summary& summary, const View& results) {
  if (!results.has("budget")) return;
  std::vector<std::string> observables = results["observables"].texts();
  observables.resize(std::min(observables.size(), MOST_LISTED_OBSERVABLES));
  std::vector<std::string> header = {"error budget"};
  for (const std::string& name : observables) header.insert(header.end(), {name, "share"});
  TextTable table(header);
  const auto add_row = [&](const std::string& label, const View& line, double least_share) {
    std::vector<std::string> cells = {label};
    double largest = 0;
    for (const std::string& name : observables) {
      const double sd = line["observables"][name].number();
      const double error = results["averages"][results["criterion"].text()][name]["error"].number();
      const double share = std::pow(sd / error, 2);
      largest = std::fmax(largest, share);
      cells.insert(cells.end(), {number_text(sd, "{:.2g}"), number_text(100 * share, "{:.0f}%")});
    }
    if (largest >= least_share) table.add_row(std::move(cells));
  };
  const std::vector<View> all = results["budget"]["sources"].items();
  for (const View& group : results["budget"]["groups"].items()) {
    const std::string name = group["name"].text();
    std::vector<View> own = all;
    std::erase_if(own, [&](const View& source) { return source["group"].text() != name; });
    const std::string first = own.empty() ? name : own.front()["name"].text();
    add_row(own.size() == 1 && first != name ? fmt::format("{}: {}", name, first) : name, group, 0);
    for (const View& source : own) {
      if (own.size() > 1) add_row("  " + source["name"].text(), source, LEAST_LISTED_SHARE);
    }
  }
  summary.add_line();
  summary.add_table(table);
}

void add_parameters(Summary& summary, const View& fit) {
  if (!fit.has("parameters")) return;
  TextTable table({"parameter", "fit", "pull from its prior"});
  for (const std::string& name : fit["parameters"].keys()) {
    const View parameter = fit["parameters"][name];
    if (!parameter.has("sd")) continue;
    table.add_row({name, with_uncertainty(parameter["mean"].number(), parameter["sd"].number()),
                   number_text(parameter["pull"].number(), "{:+.2f}")});
  }
  summary.add_line();
  summary.add_line(fmt::format("The parameters of {}:", fit["label"].text()));
  summary.add_table(table);
}

void add_heaviest(Summary& summary, const View& results) {
  const std::string criterion = results["criterion"].text();
  const View candidates = results["candidates"];
  Vector weights(candidates.size());
  for (Index i = 0; i < weights.size(); ++i) {
    weights[i] = candidates[i]["weights"][criterion].number();
  }
  std::vector<Index> listed = average::heaviest_candidates(weights);
  listed.resize(std::min(listed.size(), MOST_LISTED));
  std::vector<std::string> observables = results["observables"].texts();
  observables.resize(std::min(observables.size(), MOST_LISTED_OBSERVABLES));

  std::vector<std::string> header = {"candidate", "weight", "k", "cut", "χ²", "dof", "p"};
  // Fits made elsewhere, and those of release 1.0.0, lack what follows from the priors.
  const bool has_priors = candidates[0].has("effective_dof"), has_q = candidates[0].has("Q");
  if (has_priors) header[5] = has_q ? "eff. dof" : "expected";
  if (has_q) header.emplace_back("Q");
  header.insert(header.end(), observables.begin(), observables.end());
  TextTable table(header);
  for (const Index i : listed) {
    const View fit = candidates[i];
    std::vector<std::string> cells = {fit["label"].text(),
                                      number_text(weights[i], "{:.3f}"),
                                      std::to_string(fit["k"].integer()),
                                      std::to_string(fit["cut"].integer()),
                                      number_text(fit["chi2"].number(), "{:.2f}"),
                                      number_text(fit["dof"].number(), "{:g}"),
                                      number_text(fit["p_value"].number(), "{:.2g}")};
    if (has_q) {
      cells[5] = number_text(fit["effective_dof"].number(), "{:.1f}");
      cells.push_back(number_text(fit["Q"].number(), "{:.2g}"));
    } else if (has_priors) {
      cells[4] = number_text(fit["chi2"].number(), "{:.3g}");
      cells[5] = number_text(fit["effective_dof"].number(), "{:.3g}");
    }
    for (const std::string& name : observables) {
      const View estimate = fit["observables"][name];
      cells.push_back(with_uncertainty(estimate["mean"].number(), estimate["sd"].number()));
    }
    table.add_row(std::move(cells));
  }
  summary.add_line();
  summary.add_line(
      fmt::format("{} of {} candidates, with {:.1f}% of the weight under {}:", listed.size(),
                  candidates.size(), 100 * weights(listed).sum(), criterion));
  summary.add_table(table);
  add_parameters(summary, candidates[listed.front()]);
}

// Nothing if no two models share a range, since the evidence then has no say.
void add_evidence(Summary& summary, const View& results) {
  if (!results.has("evidence_averages")) return;
  TextTable table({"cross-check", "with evidence weights"});
  bool differs = false;
  for (const std::string& name : results["observables"].texts()) {
    const View average = results["evidence_averages"][name];
    const double mean = average["mean"].number(), total = average["total"].number();
    const double leading = results["averages"][results["criterion"].text()][name]["mean"].number();
    differs |= std::abs(mean - leading) > 1e-6 * total;
    table.add_row({name, with_uncertainty(mean, total)});
  }
  if (!differs) return;
  summary.add_line();
  summary.add_table(table);
}

void add_failures(Summary& summary, const View& results) {
  const auto failures = static_cast<std::size_t>(results["failed"].integer());
  if (failures == 0) return;
  const View candidates = results["candidates"];
  TextTable table({"failed candidate", "cause"}, 2);
  std::size_t listed = 0;
  for (Index i = 0; i < candidates.size() && listed < MOST_LISTED; ++i) {
    const View fit = candidates[i];
    // A file of release 1.0.0 does not mark the key as optional, and has empty text in its place.
    if (!fit.has("failure") || fit["failure"].text().empty()) continue;
    table.add_row({fit["label"].text(), fit["failure"].text()});
    ++listed;
  }
  if (failures > listed) table.add_row({fmt::format("and {} more", failures - listed)});
  summary.add_line();
  summary.add_table(table);
}

void add_function(Summary& summary, const View& results, const View& function) {
  const std::string criterion = results["criterion"].text();
  const std::vector<std::string> variables = results["variables"].texts();
  std::vector<View> axes = {function["x"]};
  for (std::size_t i = 1; i < variables.size(); ++i) {
    axes.push_back(function["other_variables"][variables[i]]);
  }
  std::vector<std::string> header = variables;
  header.insert(header.end(), AVERAGE_HEADINGS.begin(), AVERAGE_HEADINGS.end());
  TextTable table(header, 0);
  const View band = function[criterion];
  for (Index point = 0; point < axes.front().size(); ++point) {
    std::vector<std::string> cells;
    cells.reserve(header.size());
    for (const View& axis : axes) cells.push_back(number_text(axis[point].number(), "{:g}"));
    table.add_row(with_average(std::move(cells), band,
                               [&](const View& part) { return part[point].number(); }));
  }
  summary.add_line();
  summary.add_line(
      fmt::format("The function of {}, under {}:", function["series"].text(), criterion));
  summary.add_table(table);
}

}  // namespace

std::string average_summary(const View& results) {
  Summary summary;
  add_averages(summary, results);
  add_heaviest(summary, results);
  add_budget(summary, results);
  add_evidence(summary, results);
  add_failures(summary, results);
  // The default grid, which only the file has, is for figures.
  if (results.has("functions") && results["functions"].node().shown != Shown::in_file) {
    for (const View& function : results["functions"].items()) {
      add_function(summary, results, function);
    }
  }
  const std::vector<std::string> notes = results["notes"].texts();
  if (!notes.empty()) summary.add_line();
  for (const std::string& note : notes) summary.add_line(note);
  return summary.text();
}

}  // namespace abic::io
