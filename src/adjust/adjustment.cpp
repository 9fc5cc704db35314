#include "abic/adjust/adjustment.h"

#include <algorithm>
#include <cmath>

#include "abic/adjust/held_out.h"
#include "abic/core/error.h"
#include "abic/core/weights.h"
#include "abic/covariance/planned.h"
#include "adjust/robust_row.h"

namespace abic::adjust {
namespace {

std::vector<Index> without(const std::vector<Index>& all, const std::vector<Index>& unwanted) {
  std::vector<Index> rest;
  std::ranges::copy_if(all, std::back_inserter(rest),
                       [&](Index i) { return std::ranges::find(unwanted, i) == unwanted.end(); });
  return rest;
}

// `fits` holds the measured residual's fit in its first column.
AdjustmentRow row_of(const covariance::Fits& fits, Vector mixture) {
  AdjustmentRow row;
  row.abic = fits.abic(0, 0);
  row.shift = fits.shift.col(0);
  row.variance = fits.variance.col(0);
  row.sd = row.variance.cwiseSqrt();
  row.has_converged = fits.failed.empty() || fits.failed.front() != 0;
  row.mixture = std::move(mixture);
  return row;
}

// No model's terms tie a target's own method error to an experiment's, so it only adds a variance.
void predict(AdjustmentRow& row, const Vector& method_variance) {
  row.predicted_shift = method_variance.array().isNaN().select(std::nan(""), row.shift);
  row.predicted_sd = (row.variance + method_variance).cwiseSqrt();
}

// An average says nothing of a target if one of its members does not.
Vector mean_method_variance(const Vector& mixture, const std::vector<AdjustmentRow>& fits,
                            const std::vector<covariance::Model>& models) {
  Vector variance = Vector::Zero(fits.front().shift.size());
  for (Index m = 0; m < mixture.size(); ++m) {
    if (mixture[m] > 0) variance += mixture[m] * models[m].target_variance_at(fits[m].theta);
  }
  return variance;
}

// Each model's own row, but for its name and weight.
std::vector<AdjustmentRow> model_rows(const covariance::Projection& projection,
                                      const std::vector<covariance::Model>& models,
                                      const covariance::Fitter& fitter,
                                      const std::vector<covariance::Fits>& fits) {
  const Vector& d = *projection.responses.residual;
  std::vector<AdjustmentRow> rows;
  for (Index m = 0; m < std::ssize(models); ++m) {
    AdjustmentRow& row = rows.emplace_back(row_of(fits[m], Vector::Unit(std::ssize(models), m)));
    if (models[m].q() > 0) row.theta = fits[m].theta.col(0);
    row.theta_labels = models[m].theta_labels();
    row.theta_meanings = models[m].theta_meanings();
    row.theta_intervals = fitter.intervals(m, d, row.theta);
    row.chi2 = fitter.total(m).at(row.theta).total.whiten(d).squaredNorm();
    if (std::isfinite(row.chi2)) {
      row.p_value = chi2_p_value(row.chi2, static_cast<double>(d.size()));
    }
  }
  return rows;
}

std::vector<AdjustmentRow> rows_of(const std::vector<covariance::RowSpec>& specs,
                                   const std::vector<AdjustmentRow>& models,
                                   const covariance::RowFits& fitted,
                                   const std::optional<RobustRow>& robust) {
  Vector abic(models.size());
  for (Index m = 0; m < abic.size(); ++m) abic[m] = models[m].abic;
  std::vector<Index> compared;
  for (const covariance::RowSpec& spec : specs) {
    if (spec.kind == covariance::RowSpec::Kind::model) compared.push_back(spec.members.front());
  }
  Vector weights(abic.size());
  if (!compared.empty()) {
    covariance::require_comparable(abic(compared));
    weights(compared) = model_weights(abic(compared));
  }

  std::vector<AdjustmentRow> rows(specs.size());
  for (std::size_t i = 0; i < specs.size(); ++i) {
    const std::vector<Index>& members = specs[i].members;
    switch (specs[i].kind) {
      case covariance::RowSpec::Kind::model:
        rows[i] = models[members.front()];
        rows[i].weight = weights[members.front()];
        break;
      case covariance::RowSpec::Kind::select:
        rows[i] = models[members[static_cast<Index>(fitted.selected[i](0, 0))]];
        break;
      case covariance::RowSpec::Kind::average:
        rows[i] = row_of(fitted.fits[i], Vector::Zero(abic.size()));
        rows[i].mixture(members) = model_weights(abic(members));
        break;
      case covariance::RowSpec::Kind::robust:
        rows[i] = robust.value().row();
        rows[i].mixture = Vector::Unit(abic.size(), members.front());
        break;
      case covariance::RowSpec::Kind::filtered:
        break;
    }
    rows[i].name = specs[i].name;
  }
  return rows;
}

// The row to adopt if the plan names none.
Index default_row(const std::vector<covariance::RowSpec>& specs,
                  const std::vector<AdjustmentRow>& rows) {
  using Kind = covariance::RowSpec::Kind;
  for (const Kind kind : {Kind::robust, Kind::average}) {
    const auto found = std::ranges::find(specs, kind, &covariance::RowSpec::kind);
    if (found != specs.end()) return found - specs.begin();
  }
  return std::ranges::min_element(rows, {}, &AdjustmentRow::abic) - rows.begin();
}

std::vector<PosteriorPoint> points_of(const AdjustmentRow& row,
                                      const std::vector<AdjustmentRow>& model_fits,
                                      const std::vector<covariance::JointFactor>& joints) {
  std::vector<PosteriorPoint> points;
  for (Index m = 0; m < row.mixture.size(); ++m) {
    if (row.mixture[m] > 0) points.push_back({row.mixture[m], m, model_fits[m].theta, joints[m]});
  }
  return points;
}

}  // namespace

Vector AdjustmentRow::sizes_of(const Vector& values) const {
  Vector sizes = values;
  for (Index k = 0; k < sizes.size(); ++k) {
    if (theta_meanings[k] != covariance::ThetaMeaning::correlation) sizes[k] = std::sqrt(values[k]);
  }
  return sizes;
}

Adjustment adjust(const covariance::Projection& projection, const AdjustmentPlan& given_plan) {
  const Vector& d = *projection.responses.residual;
  const covariance::Factor total = stated_total(projection);
  // A placeholder such as 1e30 may be excluded or filtered out, as long as its square is finite.
  if (!(total.whiten(covariance::known_residual(projection.responses)).squaredNorm() < 1e100)) {
    throw InputError("the residuals are too large for their uncertainties; check the units");
  }
  Adjustment result;
  ModelSpace& space = result.space;
  space.used = selected_experiments(given_plan.selection, projection);
  if (given_plan.filter) result.removed = filtered_out(total, d, space.used, *given_plan.filter);
  space.used = without(space.used, result.removed);
  result.consistency = consistency_of(total, d, space.used);

  space.projection = covariance::restricted(projection, space.used);
  const covariance::Responses& responses = space.projection.responses;
  const AdjustmentPlan plan = with_defaults(given_plan, responses);
  space.models = covariance::make_models(plan.models, responses, projection.term_shape());
  std::vector<covariance::Fits> fits;
  std::vector<AdjustmentRow> model_fits;
  std::vector<covariance::JointFactor> joints;
  {
    // The solvers' memory is given back before the posterior takes its own.
    const covariance::Fitter fitter(space.projection, space.models, plan.optimizer);
    fits = fitter.fit_one(*responses.residual);
    model_fits = model_rows(space.projection, space.models, fitter, fits);
    for (Index m = 0; m < std::ssize(model_fits); ++m) {
      joints.push_back(fitter.total(m).at(model_fits[m].theta));
    }
  }
  const std::vector<covariance::RowSpec> specs = covariance::row_specs(plan.models, plan.ensembles);
  std::optional<RobustRow> robust;
  if (const auto found = std::ranges::find_if(space.models, &covariance::Model::is_robust);
      found != space.models.end()) {
    robust.emplace(space, found - space.models.begin(), projection.experiments());
    result.robust = robust->findings();
  }
  result.rows =
      rows_of(specs, model_fits, covariance::fits_of_rows(specs, std::move(fits)), robust);
  for (std::size_t i = 0; i < specs.size(); ++i) {
    if (specs[i].kind == covariance::RowSpec::Kind::robust) continue;
    AdjustmentRow& row = result.rows[i];
    predict(row, mean_method_variance(row.mixture, model_fits, space.models));
  }
  result.adopted = named_row(plan, specs).value_or(default_row(specs, result.rows));
  if (robust && specs[result.adopted].kind == covariance::RowSpec::Kind::robust) {
    result.posterior = robust->posterior();
    result.held_out = robust->held_out();
    return result;
  }
  result.posterior = Posterior(space, points_of(result.rows[result.adopted], model_fits, joints),
                               projection.experiments());
  result.held_out =
      held_out(space, specs[result.adopted], model_fits, plan.optimizer, projection.experiments());
  return result;
}

}  // namespace abic::adjust
