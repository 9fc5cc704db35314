#include "abic/adjust/adjustment.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "abic/core/error.h"
#include "abic/core/weights.h"

namespace abic::adjust {
namespace {

std::vector<Index> without(const std::vector<Index>& all, const std::vector<Index>& unwanted) {
  std::vector<Index> rest;
  std::ranges::copy_if(all, std::back_inserter(rest),
                       [&](Index i) { return std::ranges::find(unwanted, i) == unwanted.end(); });
  return rest;
}

covariance::Projection restricted(const covariance::Projection& projection,
                                  const std::vector<Index>& used) {
  if (std::ssize(used) == projection.experiments()) return projection;
  const auto pick = [&](const std::vector<std::string>& names) {
    std::vector<std::string> picked;
    for (std::size_t i = 0; i < used.size() && !names.empty(); ++i) {
      picked.push_back(names[used[i]]);
    }
    return picked;
  };
  const auto cut = [&](Matrix& matrix) { matrix = matrix(used, used).eval(); };
  covariance::Responses responses = projection.responses;
  responses.experiment_names = pick(responses.experiment_names);
  responses.experiment_groups = pick(responses.experiment_groups);
  responses.residual = (*responses.residual)(used).eval();
  cut(responses.experiment_covariance);
  if (responses.method_covariance) cut(*responses.method_covariance);
  for (auto& [name, matrix] : responses.matrices) cut(matrix);

  std::vector<Index> kept = used;
  for (Index j = 0; j < projection.targets(); ++j) kept.push_back(projection.experiments() + j);
  return covariance::checked_projection(projection.joint(kept, kept), std::move(responses));
}

Cholesky factor_at(const covariance::Projection& projection, const covariance::Model& model,
                   const Vector& theta) {
  Matrix total = projection.base();
  model.add_to(total, theta);
  auto factor = Cholesky::of(std::move(total));
  if (!factor) throw InputError("model \"{}\": Vt is not positive definite at its fit", model.name);
  return std::move(*factor);
}

AdjustmentRow row_of(std::string name, const covariance::Fits& fits, Vector mixture) {
  AdjustmentRow row;
  row.name = std::move(name);
  row.abic = fits.abic(0, 0);
  row.chi2 = row.weight = std::nan("");
  row.shift = fits.shift.col(0);
  row.variance = fits.variance.col(0);
  row.has_converged = fits.failed.empty() || fits.failed.front() != 0;
  row.mixture = std::move(mixture);
  return row;
}

std::vector<AdjustmentRow> rows_of(const covariance::Projection& projection,
                                   const std::vector<covariance::Model>& models,
                                   const AdjustmentPlan& plan) {
  const Vector& d = *projection.responses.residual;
  const std::vector<covariance::Fits> fits =
      covariance::Fitter(projection, models, plan.optimizer).fit_one(d);
  const Index count = std::ssize(models);
  Vector abic(count);
  for (Index m = 0; m < count; ++m) abic[m] = fits[m].abic(0, 0);
  const Vector weights = model_weights(abic);

  std::vector<AdjustmentRow> rows;
  for (Index m = 0; m < count; ++m) {
    AdjustmentRow& row = rows.emplace_back(row_of(models[m].name, fits[m], Vector::Unit(count, m)));
    if (models[m].q() > 0) row.theta = fits[m].theta.col(0);
    for (const covariance::Term& term : models[m].terms) row.theta_labels.push_back(term.label);
    row.chi2 = factor_at(projection, models[m], row.theta).whiten(Matrix(d)).squaredNorm();
    row.weight = weights[m];
  }
  for (const covariance::Ensemble& ensemble : plan.ensembles) {
    const covariance::EnsembleFits combined = covariance::combine(ensemble, fits);
    AdjustmentRow selected = rows[ensemble.members[static_cast<Index>(combined.selected(0, 0))]];
    selected.name = ensemble.select_name();
    selected.weight = std::nan("");
    rows.push_back(std::move(selected));
    Vector mixture = Vector::Zero(count);
    mixture(ensemble.members) = model_weights(abic(ensemble.members));
    rows.push_back(row_of(ensemble.average_name(), combined.average, mixture));
  }
  return rows;
}

// `projection` has only the experiments in use, of `experiments` in all.
Posterior posterior_of(const covariance::Projection& projection,
                       const std::vector<covariance::Model>& models, const Adjustment& adjustment,
                       Index experiments) {
  const Vector& d = *projection.responses.residual;
  const Vector& mixture = adjustment.rows[adjustment.adopted].mixture;
  const Index r = d.size();
  Matrix kernel = Matrix::Zero(r, r);
  Matrix solved = Matrix::Zero(mixture.size(), r), predictions = solved;
  Vector left_out_variance = Vector::Zero(r), method_variance = Vector::Zero(r);
  for (Index m = 0; m < mixture.size(); ++m) {
    if (mixture[m] == 0) continue;
    const Vector& theta = adjustment.rows[m].theta;
    const Matrix inverse = factor_at(projection, models[m], theta).inverse();
    solved.row(m) = inverse * d;
    const LeaveOneOut left_out = leave_one_out(d, inverse, solved.row(m));
    predictions.row(m) = left_out.prediction;
    left_out_variance += mixture[m] * left_out.variance;
    kernel += mixture[m] * inverse;
    Matrix method = Matrix::Zero(r, r);
    models[m].add_to(method, theta);
    method_variance += mixture[m] * method.diagonal();
  }
  const Vector mean_solved = solved.transpose() * mixture;
  const Vector mean_prediction = predictions.transpose() * mixture;
  solved.rowwise() -= mean_solved.transpose();
  predictions.rowwise() -= mean_prediction.transpose();
  kernel -= solved.transpose() * (mixture.asDiagonal() * solved);
  left_out_variance += predictions.cwiseAbs2().transpose() * mixture;

  const std::vector<Index>& used = adjustment.used;
  const auto spread_out = [&](const Vector& values, double others) {
    Vector all = Vector::Constant(experiments, others);
    all(used) = values;
    return all;
  };
  const double none = std::nan("");
  Posterior posterior{spread_out(mean_solved, 0),
                      Matrix::Zero(experiments, experiments),
                      spread_out(method_variance, none),
                      {spread_out(mean_prediction, none), spread_out(left_out_variance, none)}};
  posterior.kernel(used, used) = kernel;
  return posterior;
}

}  // namespace

std::vector<std::string> AdjustmentPlan::row_names() const {
  std::vector<std::string> names;
  names.reserve(models.size() + 2 * ensembles.size());
  for (const covariance::ModelSpec& model : models) names.push_back(model.name);
  for (const covariance::Ensemble& ensemble : ensembles) {
    names.insert(names.end(), {ensemble.select_name(), ensemble.average_name()});
  }
  return names;
}

AdjustmentPlan default_plan(const covariance::Responses& responses) {
  const bool is_stated = responses.method_covariance && !responses.method_covariance->isZero(0);
  AdjustmentPlan plan;
  plan.models = {{.name = "stated"},
                 {.name = "scale",
                  .kind = covariance::ModelKind::scale,
                  .matrices = {is_stated ? "Vm" : "I"}}};
  if (!responses.experiment_groups.empty()) {
    plan.models.push_back(
        {.name = "per-group", .kind = covariance::ModelKind::diagonal, .by_group = true});
  }
  covariance::Ensemble all{"all", std::vector<Index>(plan.models.size())};
  std::iota(all.members.begin(), all.members.end(), 0);
  plan.ensembles.push_back(std::move(all));
  return plan;
}

Vector Posterior::variance_reductions(const MatrixView& h) const {
  // In slices, to need no second copy of a large h. The kernel's lower triangle is half the work.
  constexpr Index SLICE = 1024;
  Matrix folded = 2 * kernel;
  folded.diagonal() = kernel.diagonal();
  Vector reductions(h.cols());
  Matrix product;
  for (Index first = 0; first < h.cols(); first += SLICE) {
    const auto slice = h.middleCols(first, std::min(SLICE, h.cols() - first));
    product.noalias() = folded.triangularView<Eigen::Lower>() * slice;
    Eigen::RowVectorXd sum = Eigen::RowVectorXd::Zero(slice.cols());
    for (Index i = 0; i < h.rows(); ++i) sum += product.row(i).cwiseProduct(slice.row(i));
    reductions.segment(first, slice.cols()) = sum;
  }
  return reductions;
}

Adjustment adjust(const covariance::Projection& projection, const AdjustmentPlan& plan) {
  if (!projection.responses.residual) {
    throw InputError("has no /residual, so there is nothing to adjust to");
  }
  const Vector& d = *projection.responses.residual;
  const Matrix total = stated_total(projection);
  Adjustment result;
  result.used.resize(projection.experiments());
  std::iota(result.used.begin(), result.used.end(), 0);
  result.used = without(result.used, plan.excluded);
  if (result.used.empty()) throw InputError("every experiment is excluded");
  if (plan.filter) result.removed = filtered_out(total, d, result.used, *plan.filter);
  result.used = without(result.used, result.removed);
  result.consistency = consistency_of(total, d, result.used);
  if (!(result.consistency.individual_chi2.maxCoeff() < 1e100)) {
    throw InputError("the residuals are too large for their uncertainties; check the units");
  }

  const covariance::Projection fitted = restricted(projection, result.used);
  const std::vector<covariance::Model> models =
      covariance::make_models(plan.models, fitted.responses);
  result.rows = rows_of(fitted, models, plan);
  const auto best = std::ranges::min_element(result.rows, {}, &AdjustmentRow::abic);
  result.adopted = plan.adopted.value_or(plan.ensembles.empty() ? best - result.rows.begin()
                                                                : std::ssize(models) + 1);
  result.posterior = posterior_of(fitted, models, result, projection.experiments());
  return result;
}

}  // namespace abic::adjust
