#include "adjust/robust_row.h"

#include <algorithm>
#include <cmath>

#include "abic/adjust/held_out.h"
#include "abic/core/interruption.h"
#include "abic/covariance/total_covariance.h"

namespace abic::adjust {
namespace {

using Parts = std::vector<std::vector<Index>>;

// The cycles to spend on predicting experiments from each other: by chains of their own, or else
// by factorisations at draws of the sizes.
constexpr double REFIT_CYCLES = 2e9, MIXTURE_CYCLES = 4e8;
constexpr double MOST_MIXED_DRAWS = 64;

Parts each_alone(Index experiments) {
  Parts parts;
  for (Index i = 0; i < experiments; ++i) parts.push_back({i});
  return parts;
}

// What the terms that are not global add to each experiment's variance.
Vector local_variances(const robust::Terms& terms, Vector sizes) {
  for (Index k = 0; k < sizes.size(); ++k) {
    if (terms.terms[k].is_global()) sizes[k] = 0;
  }
  return terms.variances_at(sizes);
}

// What the errors that no other experiment shares add to each one's variance.
Vector own_variances(const robust::Terms& terms, const Vector& sizes) {
  Vector own = terms.effect_variances(sizes).head(terms.experiments());
  for (Index i = 0; i < own.size(); ++i) own[i] *= std::pow(terms.effects[i].loading, 2);
  return own;
}

// Vt at these sizes. Each offset stays a term of its own, since a sum would lose the digits of an
// experiment that is far more precise than the others.
covariance::Factor total_at(const covariance::Projection& projection,
                            const covariance::Model& stated, const robust::Model& robust,
                            const Vector& sizes) {
  using Shape = covariance::Term::Shape;
  const robust::Terms& terms = robust.terms;
  const Index r = terms.experiments();
  const Vector variances = terms.effect_variances(sizes);
  const Vector own = own_variances(terms, sizes);
  std::vector<Vector> offsets;
  for (Index j = r; j < variances.size(); ++j) {
    const robust::Effect& effect = terms.effects[j];
    const double sd = effect.loading * std::sqrt(variances[j]);
    if (sd > 0) offsets.emplace_back(Vector::Zero(r))(effect.experiments).setConstant(sd);
  }
  if (robust.low_rank) return covariance::Factor(robust.low_rank->low_rank()->plus(own, offsets));
  covariance::Model model = stated;
  model.terms = {{Shape::diagonal, own.transpose(), {}}};
  for (const Vector& offset : offsets) {
    model.terms.push_back({Shape::rank_one, offset.transpose(), {}});
  }
  return covariance::TotalCovariance(projection, model).factor_at(Vector::Ones(model.q()));
}

// A root of the covariance of the unstated errors. In the low-rank form it is one of errors that
// move the coordinates, and so all that M explains, in the same way.
Matrix error_root(const robust::Model& model, const robust::Posterior& found) {
  if (model.low_rank) {
    const covariance::LowRankFactor& stated = *model.low_rank->low_rank();
    Matrix added = found.coordinate_covariance - stated.coordinate_covariance();
    // This outweighs the difference's rounding.
    added.diagonal() += 1e-9 * found.coordinate_covariance.diagonal();
    const std::optional<Cholesky> factor = Cholesky::of(added);
    return stated.residuals_for(factor ? factor->lower() : thin_square_root_of(added));
  }
  std::vector<Index> active;
  for (Index j = 0; j < found.effect_mean.size(); ++j) {
    if (found.effect_covariance(j, j) > 0) active.push_back(j);
  }
  const Matrix active_root = thin_square_root_of(found.effect_covariance(active, active));
  Matrix root = Matrix::Zero(found.effect_mean.size(), active_root.cols());
  root(active, Eigen::indexing::all) = active_root;
  return model.terms.on_experiments(root);
}

std::vector<std::string> picked(const std::vector<std::string>& labels,
                                const std::vector<Index>& positions) {
  std::vector<std::string> chosen;
  for (std::size_t i = 0; i < positions.size() && !labels.empty(); ++i) {
    chosen.push_back(labels[positions[i]]);
  }
  return chosen;
}

}  // namespace

RobustRow::RobustRow(const ModelSpace& space, Index position, Index experiments)
    : space_(space),
      responses_(space.projection.responses),
      position_(position),
      experiments_(experiments),
      model_(robust::quickest_model({space.projection, space.models[position]})),
      found_(robust::posterior_of(model_, responses_, *responses_.residual)) {}

AdjustmentRow RobustRow::row() const {
  AdjustmentRow row;
  row.shift = found_.data.shift;
  row.variance = found_.data.variance;
  row.sd = row.variance.cwiseSqrt();
  row.predicted_shift = found_.prediction.shift;
  row.predicted_sd = found_.prediction.variance.cwiseSqrt();
  return row;
}

Vector RobustRow::for_all(const Vector& of_used) const {
  Vector all = Vector::Constant(experiments_, std::nan(""));
  all(space_.used) = of_used;
  return all;
}

Posterior RobustRow::posterior() const {
  const robust::Terms& terms = model_.terms;
  const covariance::Factor& total = model_.stated.total;
  Posterior posterior(space_, {{1, position_, {}}}, experiments_);
  UnstatedErrors& errors = posterior.unstated.emplace();
  errors = {terms.on_experiments(found_.effect_mean), error_root(model_, found_)};
  posterior.solved(space_.used) = total.solve(Vector(*responses_.residual - errors.mean));
  posterior.spread.setZero(errors.square_root.cols(), experiments_);
  posterior.spread(Eigen::indexing::all, space_.used) = total.solve(errors.square_root).transpose();
  posterior.target_gain(Eigen::indexing::all, space_.used) -=
      total.solve(terms.on_experiments(found_.covariance_with_gain)).transpose();
  posterior.method_variance += for_all(terms.variances_at(found_.mean_size));
  const LeaveOneOut left_out = mixed_predictions(each_alone(terms.experiments()), false);
  posterior.left_out = {for_all(left_out.prediction), for_all(left_out.variance)};
  return posterior;
}

LeaveOneOut RobustRow::mixed_predictions(const Parts& parts, bool outsider) const {
  const Vector& d = *responses_.residual;
  const auto r = static_cast<double>(d.size());
  const Index stored = std::ssize(found_.size_draws);
  const double cycles =
      model_.low_rank ? model_.low_rank->low_rank()->operations() / 6 : r * r * r / 6;
  const Index draws = std::min<Index>(
      stored, std::lround(std::clamp(MIXTURE_CYCLES / cycles, 1.0, MOST_MIXED_DRAWS)));
  Matrix predictions(draws, d.size()), variances(draws, d.size());
  for (Index draw = 0; draw < draws; ++draw) {
    throw_if_stopped();
    const Vector& sizes = found_.size_draws[stored * (draw + 1) / draws - 1];
    const covariance::Prediction predicted =
        total_at(space_.projection, space_.models[position_], model_, sizes).held_out(parts, d);
    predictions.row(draw) = predicted.mean;
    variances.row(draw) = predicted.variance;
    // Outliers are too rare for a few draws, so an experiment's own errors get their mean size.
    const Vector change = outsider ? Vector(-local_variances(model_.terms, sizes))
                                   : own_variances(model_.terms, found_.mean_size - sizes);
    variances.row(draw) += change.transpose();
  }
  const Eigen::RowVectorXd mean = predictions.colwise().mean();
  variances += (predictions.rowwise() - mean).cwiseAbs2();
  return {mean, variances.colwise().mean()};
}

// The part's residuals become the targets of the other experiments.
robust::TargetEstimates RobustRow::refitted_prediction(const std::vector<Index>& part) const {
  std::vector<Index> others;
  for (Index i = 0; i < responses_.experiments(); ++i) {
    if (!std::ranges::binary_search(part, i)) others.push_back(i);
  }
  covariance::Responses rest;
  rest.experiment_names = picked(responses_.experiment_names, others);
  rest.experiment_groups = picked(responses_.experiment_groups, others);
  rest.experiment_kinds = picked(responses_.experiment_kinds, others);
  rest.target_kinds = picked(responses_.experiment_kinds, part);
  rest.experiment_covariance = responses_.experiment_covariance.among(others);
  rest.method_covariance = covariance::named_matrix(responses_, "Vm").among(others);
  const Cholesky& total = model_.stated.total;
  const LqFactors factors = covariance::factors_among(total, others);
  const LqFactors::Parts split = factors.split(Matrix(total.lower()(part, Eigen::indexing::all)));
  const robust::Model model(
      rest, {factors.triangle(), split.along, split.across.rowwise().squaredNorm()});
  return robust::posterior_of(model, rest, (*responses_.residual)(others), robust::Effort::brief)
      .prediction;
}

HeldOut RobustRow::held_out() const {
  const Index r = responses_.experiments();
  const Parts parts = members_of_groups(responses_);
  const double cycles = static_cast<double>(parts.size()) * robust::brief_cost(model_);
  if ((model_.low_rank || cycles > REFIT_CYCLES) && parts.size() > 1) {
    const LeaveOneOut mixed = mixed_predictions(parts, true);
    return {for_all(mixed.prediction), for_all(mixed.variance), 0};
  }
  Vector prediction = Vector::Constant(r, std::nan("")), variance = prediction;
  for (const std::vector<Index>& part : parts) {
    if (std::ssize(part) == r) break;
    const robust::TargetEstimates estimates = refitted_prediction(part);
    prediction(part) = estimates.shift;
    variance(part) = estimates.variance;
  }
  return {for_all(prediction), for_all(variance), std::ssize(parts)};
}

}  // namespace abic::adjust
