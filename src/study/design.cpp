#include "abic/study/design.h"

#include <algorithm>
#include <cmath>

#include "abic/core/error.h"
#include "abic/core/limits.h"
#include "abic/study/filtered_row.h"

namespace abic::study {
namespace {

void validate_scan(const Scan& scan, const std::vector<covariance::ModelSpec>& models) {
  if (std::ranges::count(models, scan.model, &covariance::ModelSpec::name) == 0) {
    throw InputError::at(scan.origin.of("model"),
                         "\"model\" names \"{}\", which is no model of this job", scan.model);
  }
  const auto require_positive = [&](const char* key, double value) {
    if (value > 0 && std::isfinite(value)) return;
    throw InputError::at(scan.origin.of(key), "\"{}\" must be positive", key);
  };
  require_positive("from", scan.from);
  require_positive("to", scan.to);
  require_positive("points", static_cast<double>(scan.points));
}

}  // namespace

std::vector<covariance::RowSpec> StudyDesign::rows() const {
  std::vector<covariance::RowSpec> specs = covariance::row_specs(models, ensembles);
  if (filter) specs.push_back({covariance::RowSpec::Kind::filtered, FILTERED_ROW, {}});
  return specs;
}

void validate(const StudyDesign& design) {
  covariance::validate(design.models, design.ensembles);
  for (const covariance::ModelSpec& model : design.models) {
    if (!design.filter || model.name != FILTERED_ROW) continue;
    throw InputError::at(model.origin.place, "the name \"{}\" is taken by the filter's row",
                         model.name);
  }
  Index points_left = limits::SCAN_POINTS;
  for (const Scan& scan : design.scans) {
    validate_scan(scan, design.models);
    if (scan.points > points_left) {
      throw InputError::at(scan.origin.place, "\"scan\" passes the limit of {} points in all scans",
                           limits::SCAN_POINTS);
    }
    points_left -= scan.points;
  }
}

}  // namespace abic::study
