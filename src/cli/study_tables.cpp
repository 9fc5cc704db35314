#include "abic/cli/study_tables.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "abic/cli/print.h"

namespace abic::cli {
namespace {

// Of "<key>" and "<key>_se", for one target if they are lists, in units of `unit`.
std::string estimate_text(const io::Json& object, const std::string& key, std::size_t target = 0,
                          double unit = 1) {
  const auto entry = [&](const io::Json& value) {
    return (value.is_array() ? value[target] : value).get<double>() / unit;
  };
  return with_uncertainty(entry(object[key]), entry(object[key + "_se"]));
}

bool is_lowest(const io::Json& row, const std::string& quantity, std::size_t target) {
  const io::Json& excess = row[quantity + "_above_best"];
  return (excess.is_array() ? excess[target] : excess) == 0;
}

std::string excess_text(const io::Json& row, const std::string& quantity, std::size_t target = 0,
                        double unit = 1) {
  if (is_lowest(row, quantity, target)) return "lowest";
  return estimate_text(row, quantity + "_above_best", target, unit);
}

// Relative to v, unless the target does not depend on the parameters at all.
double unit_of(const io::Json& results, std::size_t target) {
  const double reference = results["reference_variance"][target];
  return reference > 0 ? reference : 1;
}

void print_rows(const io::Json& results, std::size_t target) {
  const double unit = unit_of(results, target);
  print_line(
      fmt::format("Target \"{}\": variance {:.4g} before adjustment; v = {:.4g} after it, "
                  "with the true Vm",
                  results["target_names"][target].get<std::string>(),
                  results["prior_variance"][target].get<double>(),
                  results["reference_variance"][target].get<double>()));
  PrintedTable table({"model", "q", "mean ABIC  ", "u  ", "conditional u/v", "(u - lowest)/v",
                      "coverage", "failed"});
  for (const io::Json& row : results["rows"]) {
    table.add_row({row["name"], row["q"].dump(),
                   estimate_text(row, "mean_abic") + (is_lowest(row, "abic", 0) ? " *" : "  "),
                   estimate_text(row, "u", target) + (is_lowest(row, "u", target) ? " *" : "  "),
                   estimate_text(row, "u_conditional", target, unit),
                   excess_text(row, "u", target, unit),
                   fmt::format("{:.1f}%", 100 * row["coverage95"][target].get<double>()),
                   row["failed"].dump()});
  }
  table.print();
  print_line();
}

void print_ensemble(const io::Json& results, const io::Json& ensemble, std::size_t target) {
  const double unit = unit_of(results, target), samples = results["samples"];
  print_line(fmt::format("Ensemble \"{}\": each member less the lowest, on the same samples",
                         ensemble["name"].get<std::string>()));
  PrintedTable table({"member", "selected", "mean ABIC", "u/v", "conditional u/v"});
  for (const io::Json& member : ensemble["members"]) {
    table.add_row({member["name"],
                   fmt::format("{:.1f}%", 100 * member["selected"].get<double>() / samples),
                   excess_text(member, "abic"), excess_text(member, "u", target, unit),
                   excess_text(member, "u_conditional", target, unit)});
  }
  table.print();
  print_line();
}

void print_scans(const io::Json& results, std::size_t target) {
  if (results["scans"].empty()) return;
  PrintedTable table({"scan of θ", "from", "to", "lowest mean ABIC at", "lowest u at"});
  const auto text = [](const io::Json& theta) {
    return fmt::format("{:.3g}", theta.get<double>());
  };
  for (const io::Json& scan : results["scans"]) {
    table.add_row({scan["model"], text(scan["theta"].front()), text(scan["theta"].back()),
                   text(scan["theta_of_lowest_abic"]), text(scan["theta_of_lowest_u"][target])});
  }
  table.print();
  print_line();
}

void print_thetas(const io::Json& results) {
  constexpr std::size_t SHOWN = 8;
  PrintedTable table({"model", "mean θ"}, 2);
  bool has_rows = false;
  for (const io::Json& row : results["rows"]) {
    std::vector<double> theta = row["mean_theta"];
    if (theta.empty()) continue;
    const char* more = theta.size() > SHOWN ? "  ..." : "";
    theta.resize(std::min(SHOWN, theta.size()));
    table.add_row({row["name"], fmt::format("{:.3g}{}", fmt::join(theta, "  "), more)});
    has_rows = true;
  }
  if (!has_rows) return;
  table.print();
  print_line();
}

}  // namespace

void print_study_tables(const io::Json& results) {
  print_line(fmt::format("{} samples of {} experiments, seed {}, {} sampling, truth {}",
                         results["samples"].dump(), results["experiments"].dump(),
                         results["seed"].dump(), results["sampling"].get<std::string>(),
                         results["truth"].get<std::string>()));
  if (results["problem"] == "synthetic") {
    print_line("The problem is synthetic: it shows the paper's findings, not its digits.");
  }
  print_line();
  for (std::size_t target = 0; target < results["target_names"].size(); ++target) {
    print_rows(results, target);
    for (const io::Json& ensemble : results["ensembles"]) print_ensemble(results, ensemble, target);
    print_scans(results, target);
  }
  print_thetas(results);
  print_line(
      "u is the variance of the adjusted target's error; the conditional u estimates the same");
  print_line(
      "with less noise. Coverage is of the model's own 95% interval. * marks the lowest, and");
  print_line("brackets give the standard error in the last digits.");
}

}  // namespace abic::cli
