// A point of the posterior that doubts M or Ve is a plain adjustment of another problem. So the
// points are sorted into components, one for each problem, and their effects are mixed: the mean of
// their shifts, and the mean of their covariances plus the covariance of their shifts.
#include "adjust/effects.h"

#include <algorithm>

#include "abic/core/memory.h"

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
    effects.targets = {posterior.shifts(cross),
                       projection.joint.bottomRightCorner(t, t) - posterior.target_gain * cross};
    effects.parameters.shift = posterior.shifts(h);
  }
  effects.shares = variance_shares(problem, propagation, posterior, estimator,
                                   effects.targets.covariance.diagonal());
  effects.covariance = {problem.prior, std::move(propagation.product), std::move(posterior)};
  return effects;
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
    JointEstimates targets{shifts.transpose() * weights_, deviations.transpose() * deviations};
    for (const Component& own : components_) {
      targets.covariance += own.weight * own.effects.targets.covariance;
    }
    return targets;
  }

  // A share is the covariance of a target with a reaction's part of it.
  Matrix shares(const Problem& problem, const ReactionIndex& index) const {
    const Index r = problem.responses.experiments(), t = problem.responses.targets();
    const Matrix shifts = rows([](const Effects& own) { return own.parameters.shift; });
    const Matrix spread =
        deviations_of(target_shifts(), weights_).transpose() * deviations_of(shifts, weights_);
    Matrix shares = Matrix::Zero(t, index.reactions());
    for (const Component& own : components_) shares += own.weight * own.effects.shares.posterior;
    for (Index j = 0; j < problem.parameters(); ++j) {
      shares.col(index.of_parameter[j]) +=
          problem.sensitivity.col(j).segment(r, t).cwiseProduct(spread.col(j));
    }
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
    all.whitener.setZero(count * r, count * r);
    all.spread.setZero(points + count, count * r);
    Matrix scales(count, problem.parameters()), solutions = Matrix::Zero(count, count * r);
    for (Index i = 0, row = 0; i < count; ++i) {
      const AdjustedCovariance& own = components_[i].effects.covariance;
      const double square_root = std::sqrt(weights_[i]);
      scales.row(i) = square_root * components_[i].scales;
      mixed.product.middleRows(i * r, r) = own.cross_covariance();
      all.whitener.block(i * r, i * r, r, r) = square_root * own.posterior.whitener;
      all.spread.block(row, i * r, own.posterior.spread.rows(), r) =
          square_root * own.posterior.spread;
      row += own.posterior.spread.rows();
      solutions.row(i).segment(i * r, r) = own.posterior.solved;
    }
    all.spread.bottomRows(count) = deviations_of(solutions, weights_);
    all.solved = solutions.transpose() * weights_;
    all.kernel = all.whitener.transpose() * all.whitener - all.spread.transpose() * all.spread;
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
