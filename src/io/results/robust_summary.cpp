#include "io/results/robust_summary.h"

#include <fmt/format.h>

namespace abic::io {
namespace {

constexpr double PERCENT = 100;
constexpr std::size_t SHOWN_DOUBTS = 10;

}  // namespace

void add_robust_findings(Summary& summary, const View& findings) {
  const std::string row = findings["row"].text();
  std::vector<RecordColumn> columns = {{"stated sd", "scale", "{:.3f}", PERCENT},
                                       {"P(scatter)", "scatter_probability", "{:.2f}"},
                                       {"its sd", "scatter_sd", "{:.3f}", PERCENT},
                                       {"P(series error)", "series_probability", "{:.2f}"},
                                       {"its sd", "series_sd", "{:.3f}", PERCENT}};
  if (findings["kinds"].size() > 1) columns.insert(columns.begin(), {"response", "name"});
  summary.add_records(
      fmt::format("Errors of all experiments that nobody stated, under {}; sds in %", row),
      findings["kinds"].items(), columns);
  summary.add_records("The groups and experiments that it doubts", findings["doubts"].items(),
                      {{"name", "name"},
                       {"error", "term"},
                       {"P before", "prior_probability", "{:.2f}"},
                       {"P after", "probability", "{:.2f}"},
                       {"its sd %", "sd", "{:.3f}", PERCENT}},
                      SHOWN_DOUBTS);
  if (findings["doubts"].empty()) summary.add_line("The data single out no group or experiment.");
  summary.add_records(
      fmt::format("What {} adds to the stated uncertainty, in %; sds add in quadrature", row),
      findings["targets"].items(),
      {{"target", "name"},
       {"stated shift", "stated_shift", "{:+.4f}", PERCENT},
       {"stated sd", "stated_sd", "{:.4f}", PERCENT},
       {"added sd", "added_sd", "{:.4f}", PERCENT},
       {"shift", "shift", "{:+.4f}", PERCENT},
       {"sd", "sd", "{:.4f}", PERCENT},
       {"numerical error", "numerical_error", "{:.4f}", PERCENT}});
}

}  // namespace abic::io
