#include "abic/cli/adjust_tables.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "abic/cli/print.h"
#include "abic/cli/records.h"

namespace abic::cli {
namespace {

constexpr double PERCENT = 100;
// The JSON and the CSV tables have the rest.
constexpr std::size_t SHOWN = 8;
constexpr std::size_t DETAILED_TARGETS = 3;

std::string theta_text(const io::Json& theta) {
  constexpr std::size_t MOST = 5;
  std::vector<std::string> values;
  for (std::size_t k = 0; k < std::min(MOST, theta.size()); ++k) {
    values.push_back(number_text(theta[k], "{:.3g}"));
  }
  return fmt::format("{}{}", fmt::join(values, " "), theta.size() > MOST ? " ..." : "");
}

void print_models(const io::Json& results) {
  print_line(fmt::format("Models of the method error, on {} of {} experiments",
                         results["degrees_of_freedom"].get<int>(), results["experiments"].size()));
  PrintedTable table({"model", "q", "ABIC", "weight", "chi2", "p", "theta"});
  for (const io::Json& row : results["rows"]) {
    table.add_row({row["name"], number_text(row["q"], "{}"), number_text(row["abic"], "{:.2f}"),
                   number_text(row["weight"], "{:.3f}"), number_text(row["chi2"], "{:.2f}"),
                   number_text(row["p_value"], "{:.3g}"), theta_text(row["theta"])});
  }
  table.print();
}

void print_experiments(const io::Json& results) {
  io::Json records = results["experiments"];
  for (std::size_t i = 0; i < records.size(); ++i) {
    records[i]["c_k"] = results["similarity"][i][0];
    records[i]["e"] = results["similarity_e"][i][0];
  }
  print_records(
      fmt::format("Experiments: residuals in %; chi2 and predictions from the others under the "
                  "stated Vm; similarity to {}",
                  results["target_names"][0].get<std::string>()),
      records,
      {{"experiment", "name"},
       {"status", "status"},
       {"before", "residual", "{:+.3f}", PERCENT},
       {"sd", "residual_sd", "{:.3f}", PERCENT},
       {"after", "residual_after", "{:+.3f}", PERCENT},
       {"sd", "residual_after_sd", "{:.3f}", PERCENT},
       {"chi2", "individual_chi2", "{:.2f}"},
       {"delta chi2", "delta_chi2", "{:.2f}"},
       {"predicted", "left_out_prediction", "{:+.3f}", PERCENT},
       {"sd", "left_out_sd", "{:.3f}", PERCENT},
       {"c_k", "c_k", "{:.3f}"},
       {"E", "e", "{:.3f}"}});
}

void print_breakdown(const std::string& kind, const io::Json& all_records,
                     const std::string& target) {
  io::Json records = io::Json::array();
  for (io::Json record : all_records) {
    if (record["target"] != target || records.size() == SHOWN) continue;
    for (const char* key : {"prior_variance", "variance"}) {
      const double variance = record[key];
      record[key] = std::copysign(std::sqrt(std::abs(variance)), variance);
    }
    records.push_back(std::move(record));
  }
  print_records(
      fmt::format("Largest uncertainties of {} by {}, in %: signed roots of shares of the "
                  "variance",
                  target, kind),
      records,
      {{kind, "name"},
       {"before", "prior_variance", "{:.3f}", PERCENT},
       {"after", "variance", "{:.3f}", PERCENT}});
}

void print_target(const io::Json& results, std::size_t j) {
  const std::string name = results["target_names"][j];
  io::Json records = io::Json::array();
  for (const io::Json& row : results["rows"]) {
    records.push_back({{"name", row["name"]}, {"shift", row["shift"][j]}, {"sd", row["sd"][j]}});
  }
  print_records(
      fmt::format("{} by model, in %", name), records,
      {{"model", "name"}, {"shift", "shift", "{:+.4f}", PERCENT}, {"sd", "sd", "{:.4f}", PERCENT}});
  print_breakdown("nuclide", results["uncertainty_by_nuclide"], name);
  print_breakdown("reaction", results["uncertainty_by_reaction"], name);
}

void print_shifts(io::Json records) {
  if (records.size() > SHOWN) records.erase(records.begin() + SHOWN, records.end());
  std::vector<RecordColumn> columns = {{"parameter", "name"},
                                       {"group", "group", "{}"},
                                       {"from eV", "low_energy", "{:.3g}"},
                                       {"sigmas", "shift_in_sigmas", "{:+.2f}"},
                                       {"shift %", "shift", "{:+.3f}", PERCENT},
                                       {"sd before", "prior_sd", "{:.3f}", PERCENT},
                                       {"sd after", "sd", "{:.3f}", PERCENT}};
  if (!records.empty() && records[0]["group"] == 0) {
    columns.erase(columns.begin() + 1, columns.begin() + 3);
  }
  const bool has_negative = std::any_of(records.begin(), records.end(), [](const io::Json& record) {
    return !(record["sd"].get<double>() >= 0);
  });
  print_records(
      fmt::format("Parameters that moved most{}",
                  has_negative
                      ? "; those with no sd after have a negative variance, as M is indefinite"
                      : ""),
      records, columns);
}

}  // namespace

void print_adjustment(const io::Json& results) {
  print_models(results);
  print_experiments(results);
  const std::size_t targets = results["targets"].size();
  for (std::size_t j = 0; j < std::min(DETAILED_TARGETS, targets); ++j) print_target(results, j);
  if (targets > DETAILED_TARGETS) print_line("For the other targets, see --json or --csv.");
  print_shifts(results["largest_shifts"]);
  print_records(fmt::format("Targets, adjusted with {}", results["adopted"].get<std::string>()),
                results["targets"],
                {{"target", "name"},
                 {"shift %", "shift", "{:+.4f}", PERCENT},
                 {"sd before %", "prior_sd", "{:.4f}", PERCENT},
                 {"sd after %", "sd", "{:.4f}", PERCENT},
                 {"calculated", "calculated", "{:.5f}"},
                 {"adjusted", "adjusted", "{:.5f}"},
                 {"sd", "adjusted_sd", "{:.5f}"}});
}

}  // namespace abic::cli
