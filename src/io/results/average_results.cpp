#include "abic/io/results/average_results.h"

namespace abic::io {

Json closure_results(const average::Closure& closure,
                     const std::vector<average::ClosureRow>& rows) {
  Json list = Json::array();
  for (const average::ClosureRow& row : rows) {
    list.push_back({{"size", row.size},
                    {"criterion", average::CRITERION_NAMES[row.criterion]},
                    {"observable", closure.analysis.observables[row.observable].name},
                    {"truth", closure.truth.observables[row.observable]},
                    {"bias", row.error.mean()},
                    {"bias_se", row.error.standard_error()},
                    {"rms_error", row.rms_error()},
                    {"rms_error_se", row.rms_error_se()},
                    {"mean_total", row.total.mean()},
                    {"mean_total_se", row.total.standard_error()},
                    {"mean_statistical", row.mean_statistical},
                    {"mean_systematic", row.mean_systematic},
                    {"coverage95", row.covered.mean()},
                    {"coverage95_se", row.covered.standard_error()},
                    {"failed", row.failed},
                    {"failed_fits", row.failed_fits}});
  }
  return {{"seed", closure.seed},
          {"candidates", closure.analysis.count_candidates()},
          {"rows", std::move(list)}};
}

}  // namespace abic::io
