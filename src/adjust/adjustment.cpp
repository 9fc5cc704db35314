#include "abic/adjust/adjustment.h"

#include <algorithm>
#include <cmath>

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
  if (!factor) throw InputError::at(model.place, "Vt is not positive definite at its fit");
  return std::move(*factor);
}

// `fits` holds the measured residual's fit in its first column.
AdjustmentRow row_of(const covariance::Fits& fits, Vector mixture) {
  AdjustmentRow row;
  row.abic = fits.abic(0, 0);
  row.shift = fits.shift.col(0);
  row.variance = fits.variance.col(0);
  row.sd = row.variance.cwiseMax(0).cwiseSqrt();
  row.has_converged = fits.failed.empty() || fits.failed.front() != 0;
  row.mixture = std::move(mixture);
  return row;
}

// Each model's own row, but for its name and weight.
std::vector<AdjustmentRow> model_rows(const covariance::Projection& projection,
                                      const std::vector<covariance::Model>& models,
                                      const std::vector<covariance::Fits>& fits) {
  const Vector& d = *projection.responses.residual;
  std::vector<AdjustmentRow> rows;
  for (Index m = 0; m < std::ssize(models); ++m) {
    AdjustmentRow& row = rows.emplace_back(row_of(fits[m], Vector::Unit(std::ssize(models), m)));
    if (models[m].q() > 0) row.theta = fits[m].theta.col(0);
    for (const covariance::Term& term : models[m].terms) row.theta_labels.push_back(term.label);
    row.chi2 = factor_at(projection, models[m], row.theta).whiten(Matrix(d)).squaredNorm();
    if (std::isfinite(row.chi2)) {
      row.p_value = chi2_p_value(row.chi2, static_cast<double>(d.size()));
    }
  }
  return rows;
}

std::vector<AdjustmentRow> rows_of(const std::vector<covariance::RowSpec>& specs,
                                   const std::vector<AdjustmentRow>& models,
                                   const covariance::RowFits& fitted) {
  Vector abic(models.size());
  for (Index m = 0; m < abic.size(); ++m) abic[m] = models[m].abic;
  const Vector weights = model_weights(abic);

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
    }
    rows[i].name = specs[i].name;
  }
  return rows;
}

// The row to adopt if the plan names none.
Index default_row(const std::vector<covariance::RowSpec>& specs,
                  const std::vector<AdjustmentRow>& rows) {
  const auto average =
      std::ranges::find(specs, covariance::RowSpec::Kind::average, &covariance::RowSpec::kind);
  if (average != specs.end()) return average - specs.begin();
  return std::ranges::min_element(rows, {}, &AdjustmentRow::abic) - rows.begin();
}

// `projection` has only the experiments in use, of `experiments` in all.
Posterior posterior_of(const covariance::Projection& projection,
                       const std::vector<covariance::Model>& models,
                       const std::vector<AdjustmentRow>& model_fits, const Adjustment& adjustment,
                       Index experiments) {
  const Vector& d = *projection.responses.residual;
  const Vector& mixture = adjustment.rows[adjustment.adopted].mixture;
  const Index r = d.size();
  Matrix kernel = Matrix::Zero(r, r);
  Matrix solved = Matrix::Zero(mixture.size(), r), predictions = solved;
  Vector left_out_variance = Vector::Zero(r), method_variance = Vector::Zero(r);
  for (Index m = 0; m < mixture.size(); ++m) {
    if (mixture[m] == 0) continue;
    const Vector& theta = model_fits[m].theta;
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
  const Vector& d = *projection.responses.residual;
  const Matrix total = stated_total(projection);
  Adjustment result;
  result.used = included_experiments(plan, projection.responses);
  if (plan.filter) result.removed = filtered_out(total, d, result.used, *plan.filter);
  result.used = without(result.used, result.removed);
  result.consistency = consistency_of(total, d, result.used);
  if (!(result.consistency.individual_chi2.maxCoeff() < 1e100)) {
    throw InputError("the residuals are too large for their uncertainties; check the units");
  }

  const covariance::Projection fitted = restricted(projection, result.used);
  const std::vector<covariance::Model> models =
      covariance::make_models(plan.models, fitted.responses);
  std::vector<covariance::Fits> fits =
      covariance::Fitter(fitted, models, plan.optimizer).fit_one(*fitted.responses.residual);
  const std::vector<AdjustmentRow> model_fits = model_rows(fitted, models, fits);
  const std::vector<covariance::RowSpec> specs = covariance::row_specs(plan.models, plan.ensembles);
  result.rows = rows_of(specs, model_fits, covariance::fits_of_rows(specs, std::move(fits)));
  result.adopted = named_row(plan, specs).value_or(default_row(specs, result.rows));
  result.posterior = posterior_of(fitted, models, model_fits, result, projection.experiments());
  return result;
}

}  // namespace abic::adjust
