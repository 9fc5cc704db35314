#include "abic/adjust/plan.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "abic/core/error.h"
#include "abic/core/text.h"

namespace abic::adjust {

AdjustmentPlan with_defaults(AdjustmentPlan plan, const covariance::Responses& responses) {
  using covariance::ModelKind;
  if (!plan.models.empty() || !plan.ensembles.empty()) return plan;
  const bool is_stated = responses.method_covariance && !responses.method_covariance->isZero(0);
  plan.models = {{.name = "stated"},
                 {.name = "scale", .kind = ModelKind::scale, .matrices = {is_stated ? "Vm" : "I"}}};
  if (!responses.experiment_groups.empty()) {
    plan.models.push_back({.name = "per-group", .kind = ModelKind::diagonal, .by_group = true});
  }
  covariance::EnsembleSpec all{"all", {}};
  for (const covariance::ModelSpec& model : plan.models) all.members.push_back(model.name);
  plan.ensembles.push_back(std::move(all));
  plan.models.push_back({.name = "robust", .kind = ModelKind::robust});
  return plan;
}

void validate_selection(const AdjustmentPlan& plan, const covariance::Responses& responses) {
  if (included_experiments(plan, responses).empty()) {
    throw InputError::at(plan.origin.of("exclude"), "every experiment is excluded");
  }
  if (plan.filter && !(plan.filter->limit > 0 && std::isfinite(plan.filter->limit))) {
    throw InputError::at(plan.origin.of("target_chi2"), "\"target_chi2\" must be positive");
  }
}

void validate(const AdjustmentPlan& plan, const covariance::Responses& responses) {
  covariance::validate(plan.models, plan.ensembles);
  if (plan.models.empty()) throw InputError::at(plan.origin.place, "there is no model to fit");
  validate_selection(plan, responses);
  named_row(plan, covariance::row_specs(plan.models, plan.ensembles));
  if (!responses.residual) {
    throw InputError::at(responses.origin.place,
                         "has no /residual, so there is nothing to adjust to");
  }
}

std::vector<Index> included_experiments(const AdjustmentPlan& plan,
                                        const covariance::Responses& responses) {
  const std::vector<std::string>& names = responses.experiment_names;
  std::vector<bool> is_excluded(names.size(), false);
  for (std::size_t i = 0; i < plan.excluded.size(); ++i) {
    const auto found = std::ranges::find(names, plan.excluded[i]);
    if (found == names.end()) {
      throw InputError::at(plan.origin.of("exclude", i),
                           "\"exclude\" names \"{}\", which is no experiment of the problem",
                           plan.excluded[i]);
    }
    is_excluded[found - names.begin()] = true;
  }
  std::vector<Index> included;
  for (Index i = 0; i < responses.experiments(); ++i) {
    if (!is_excluded[i]) included.push_back(i);
  }
  return included;
}

std::optional<Index> named_row(const AdjustmentPlan& plan,
                               const std::vector<covariance::RowSpec>& rows) {
  if (!plan.adopted) return std::nullopt;
  std::vector<std::string> names;
  names.reserve(rows.size());
  for (const covariance::RowSpec& row : rows) names.push_back(row.name);
  auto found = std::ranges::find(names, *plan.adopted);
  if (found == names.end()) {
    found = std::ranges::find(names, lower_case(trimmed(*plan.adopted)), lower_case);
  }
  if (found == names.end()) {
    throw InputError::at(plan.origin.of("adopt"), "\"adopt\" must be \"{}\", not \"{}\"",
                         fmt::join(names, "\" or \""), *plan.adopted);
  }
  return found - names.begin();
}

}  // namespace abic::adjust
