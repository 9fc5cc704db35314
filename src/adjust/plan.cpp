#include "abic/adjust/plan.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "abic/adjust/criticality.h"
#include "abic/core/error.h"
#include "abic/core/text.h"
#include "abic/covariance/planned.h"
#include "abic/covariance/series.h"

namespace abic::adjust {

AdjustmentPlan with_defaults(AdjustmentPlan plan, const covariance::Responses& responses) {
  using covariance::ModelKind;
  if (!plan.models.empty() || !plan.ensembles.empty()) return plan;
  const bool is_stated = responses.method_covariance && !responses.method_covariance->is_zero();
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

void validate_filter(const AdjustmentPlan& plan) {
  if (plan.filter && !(plan.filter->limit > 0 && std::isfinite(plan.filter->limit))) {
    throw InputError::at(plan.origin.of("target_chi2"), "\"target_chi2\" must be positive");
  }
}

void validate(const AdjustmentPlan& plan, const covariance::Responses& responses) {
  covariance::validate(plan.models, plan.ensembles);
  if (plan.models.empty()) throw InputError::at(plan.origin.place, "there is no model to fit");
  validate_filter(plan);
  if (plan.limit) validate(*plan.limit, plan.origin, responses);
  named_row(plan, covariance::row_specs(plan.models, plan.ensembles));
  if (plan.limit && !responses.residual) {
    throw InputError::at(responses.origin.place, "has no /residual, so there can be no limit");
  }
}

nuclear::PriorReview prepare(covariance::Problem& problem, const nuclear::PriorTreatment& treatment,
                             const Selection& selection) {
  const std::optional<std::string> grouping = covariance::group_by_series(problem.responses);
  nuclear::PriorReview review =
      nuclear::treat_prior(problem, treatment, [&](const covariance::Problem& repaired) {
        return selected_experiments(selection, repaired);
      });
  for (const std::optional<std::string>& note :
       {grouping, covariance::note_on_planned(problem.responses)}) {
    if (note) review.notes.push_back(*note);
  }
  return review;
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
