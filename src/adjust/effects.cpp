// A point of the posterior that doubts M or Ve is a plain adjustment of another problem. So the
// points are sorted into components, one for each problem, and their effects are mixed: the mean of
// their shifts, and the mean of their covariances plus the covariance of their shifts.
#include "adjust/effects.h"

#include <algorithm>

#include "abic/core/memory.h"
#include "abic/covariance/low_rank.h"
#include "adjust/weighted_sum.h"

namespace abic::adjust {
namespace {

using covariance::Problem;
using covariance::Projection;

// For a posterior whose points all leave the problem as it is.
Effects plain_effects(const Problem& problem, const Projection& projection,
                      Propagation& propagation, const ModelSpace& space, Posterior posterior) {
  const Estimator estimator({problem, propagation.parameter_variance}, projection, space,
                            posterior);
  const Index t = projection.targets();
  const MatrixView h = propagation.product.topRows(projection.experiments());
  Effects effects;
  effects.calculated = estimator.of_calculated_values();
  if (estimator.can_cancel()) {
    effects.targets = estimator.of_rows(problem.sensitivity.bottomRows(t));
    effects.parameters = estimator.of_parameters(h);
  } else {
    const Matrix cross = projection.cross();
    effects.targets = {weighted_sum(cross, posterior.solved),
                       projection.joint.bottomRightCorner(t, t) - posterior.target_gain * cross};
    effects.parameters.shift = posterior.shifts(h);
  }
  effects.shares = variance_shares(problem, propagation, posterior, estimator,
                                   effects.targets.covariance.diagonal());
  effects.covariance = {problem.prior, std::move(propagation.product), std::move(posterior)};
  return effects;
}

// In the low-rank form, the coordinates' own posterior gives all else with no cancellation.
JointEstimates coordinates_under(const Posterior& posterior, Vector residual) {
  if (posterior.unstated) residual -= posterior.unstated->mean;
  const Index size = posterior.totals.front().factor.low_rank()->loadings().cols();
  Matrix means(posterior.totals.size(), size), covariance = Matrix::Zero(size, size);
  for (Index i = 0; i < means.rows(); ++i) {
    const covariance::LowRankFactor& total = *posterior.totals[i].factor.low_rank();
    means.row(i) = total.coordinate_means(residual).transpose();
    covariance += posterior.totals[i].weight * total.coordinate_covariance();
    if (!posterior.unstated) continue;
    const Matrix moved = total.coordinate_means(posterior.unstated->square_root);
    covariance.noalias() += posterior.totals[i].weight * moved * moved.transpose();
  }
  const Vector weights = weights_of(posterior.points);
  const Matrix deviations = deviations_of(means, weights);
  covariance.noalias() += deviations.transpose() * deviations;
  return {weighted_sum(means, weights), std::move(covariance)};
}

Effects low_rank_effects(const Problem& problem, const covariance::LowRank& form,
                         Propagation& propagation, const Adjustment& adjustment) {
  const JointEstimates coordinates =
      coordinates_under(adjustment.posterior, *adjustment.space.projection.responses.residual);
  const auto estimates_of = [&](const covariance::SparseRows& rows) {
    return Estimates{rows * coordinates.shift,
                     covariance::variances_of(rows, coordinates.covariance)};
  };
  const covariance::SparseRows& parameters = form.coordinates->parameters;
  const Matrix with_targets = coordinates.covariance * form.targets.transpose();
  const Matrix with_parameters = parameters * with_targets;
  return {estimates_of(form.experiments),
          {form.targets * coordinates.shift, form.targets * with_targets},
          {prior_shares(problem, propagation),
           shares_of(problem, propagation.index, with_parameters.transpose())},
          estimates_of(parameters),
          {problem.prior, std::move(propagation.product), adjustment.posterior}};
}

struct Component {
  double weight = 0;
  // The diagonal of D, where the component's prior is D M D.
  Vector scales;
  Effects effects;
};

// `points` must agree in their M and Ve.
Component component_of(const Problem& stated, const Projection& stated_projection,
                       const ModelSpace& stated_space, std::vector<PosteriorPoint> points) {
  Component component{weights_of(points).sum(), Vector::Ones(stated.parameters()), {}};
  const covariance::Model& model = stated_space.models[points.front().model];
  const Vector theta = points.front().theta;
  if (!model.doubts.factors.empty()) {
    component.scales =
        parameter_scales(model.doubts, stated_projection.prior_parts.at(model.name), theta);
  }
  const Problem problem = problem_at(stated, stated_projection, model, theta);
  Propagation propagation(problem);
  const Projection projection =
      covariance::project({problem, propagation.parameter_variance}, propagation.product);
  ModelSpace space{stated_space.used, restricted(projection, stated_space.used), {}};
  for (PosteriorPoint& point : points) {
    covariance::Model& plain = space.models.emplace_back(stated_space.models[point.model]);
    plain.doubts = {};
    point = {point.weight / component.weight, std::ssize(space.models) - 1,
             point.theta.head(plain.q())};
  }
  Effects& effects = component.effects;
  effects = plain_effects(problem, projection, propagation, space,
                          Posterior(space, std::move(points), projection.experiments()));
  if (effects.parameters.variance.size() == 0) {
    const AdjustedCovariance& adjusted = effects.covariance;
    effects.parameters.variance =
        propagation.parameter_variance -
        adjusted.posterior.variance_reductions(adjusted.cross_covariance());
  }
  return component;
}

class Mixture {
 public:
  explicit Mixture(const std::vector<Component>& components)
      : components_(components), weights_(components.size()) {
    std::ranges::transform(components, weights_.begin(), &Component::weight);
  }

  Estimates of(Estimates Effects::*quantities) const {
    const Matrix shifts = rows([&](const Effects& own) { return (own.*quantities).shift; });
    const Matrix variances = rows([&](const Effects& own) { return (own.*quantities).variance; });
    const Vector spread = deviations_of(shifts, weights_).colwise().squaredNorm();
    return {shifts.transpose() * weights_, variances.transpose() * weights_ + spread};
  }

  JointEstimates of_targets() const {
    const Matrix shifts = target_shifts(), deviations = deviations_of(shifts, weights_);
    JointEstimates targets{weighted_sum(shifts, weights_), deviations.transpose() * deviations};
    for (const Component& own : components_) {
      targets.covariance += own.weight * own.effects.targets.covariance;
    }
    return targets;
  }

  // A share is the covariance of a target with a reaction's part of it.
  Matrix shares(const Problem& problem, const ReactionIndex& index) const {
    const Matrix shifts = rows([](const Effects& own) { return own.parameters.shift; });
    const Matrix spread =
        deviations_of(target_shifts(), weights_).transpose() * deviations_of(shifts, weights_);
    Matrix shares = shares_of(problem, index, spread);
    for (const Component& own : components_) shares += own.weight * own.effects.shares.posterior;
    return shares;
  }

  // M' keeps its form M − H'(W'W − D'D) H. M is the components' mean, H has all their rows, and W
  // is block diagonal. D has their rows, and then a row for each that gives the spread among them.
  AdjustedCovariance covariance(const Problem& problem) const {
    const Index r = problem.responses.experiments(), count = weights_.size();
    Index points = 0;
    for (const Component& own : components_)
      points += own.effects.covariance.posterior.spread.rows();
    AdjustedCovariance mixed{{}, Matrix(count * r, problem.parameters()), {}};
    Posterior& all = mixed.posterior;
    all.spread.setZero(points + count, count * r);
    Matrix scales(count, problem.parameters()), solutions = Matrix::Zero(count, count * r);
    for (Index i = 0, row = 0; i < count; ++i) {
      const AdjustedCovariance& own = components_[i].effects.covariance;
      const double square_root = std::sqrt(weights_[i]);
      scales.row(i) = square_root * components_[i].scales;
      mixed.product.middleRows(i * r, r) = own.cross_covariance();
      for (Posterior::Total total : own.posterior.totals) {
        total.weight *= weights_[i];
        for (Index& position : total.used) position += i * r;
        all.totals.push_back(std::move(total));
      }
      all.spread.block(row, i * r, own.posterior.spread.rows(), r) =
          square_root * own.posterior.spread;
      row += own.posterior.spread.rows();
      solutions.row(i).segment(i * r, r) = own.posterior.solved;
    }
    all.spread.bottomRows(count) = deviations_of(solutions, weights_);
    all.solved = solutions.transpose() * weights_;
    mixed.prior = covariance::scaled_prior(problem.prior, std::move(scales));
    return mixed;
  }

 private:
  // A row for each component.
  template <class Values>
  Matrix rows(const Values& values_of) const {
    Matrix values(weights_.size(), values_of(components_.front().effects).size());
    for (Index i = 0; i < values.rows(); ++i) values.row(i) = values_of(components_[i].effects);
    return values;
  }

  Matrix target_shifts() const {
    return rows([](const Effects& own) { return own.targets.shift; });
  }

  const std::vector<Component>& components_;
  Vector weights_;
};

}  // namespace

Effects effects_of(const Problem& problem, const Projection& projection, Propagation& propagation,
                   const Adjustment& adjustment) {
  if (projection.low_rank) {
    return low_rank_effects(problem, *projection.low_rank, propagation, adjustment);
  }
  const ModelSpace& space = adjustment.space;
  std::vector<std::vector<PosteriorPoint>> sets;
  std::vector<PosteriorPoint> plain;
  for (const PosteriorPoint& point : adjustment.posterior.points) {
    const bool has_doubts = space.models[point.model].doubts.size() > 0;
    (has_doubts ? sets.emplace_back() : plain).push_back(point);
  }
  if (sets.empty()) {
    return plain_effects(problem, projection, propagation, space, adjustment.posterior);
  }
  if (!plain.empty()) sets.push_back(std::move(plain));
  // Each component has its own H, of which M' takes a copy. W and K have the square of its rows.
  const auto rows = static_cast<double>(std::ssize(sets) * problem.sensitivity.rows());
  require_memory(2 * rows * (static_cast<double>(problem.parameters()) + rows) * sizeof(double),
                 "adopting a row that changes M or Ve");
  std::vector<Component> components;
  components.reserve(sets.size());
  for (std::vector<PosteriorPoint>& points : sets) {
    components.push_back(component_of(problem, projection, space, std::move(points)));
  }
  const Mixture mixture(components);
  return {mixture.of(&Effects::calculated),
          mixture.of_targets(),
          {prior_shares(problem, propagation), mixture.shares(problem, propagation.index)},
          mixture.of(&Effects::parameters),
          mixture.covariance(problem)};
}

}  // namespace abic::adjust
