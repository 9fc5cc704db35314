#include "abic/adjust/worth.h"

#include <algorithm>
#include <cmath>
#include <iterator>

#include "abic/adjust/rankings.h"
#include "abic/core/interruption.h"
#include "abic/covariance/planned.h"
#include "abic/covariance/total_covariance.h"
#include "abic/robust/terms.h"

namespace abic::adjust {
namespace {

using covariance::ModelKind;
using covariance::ModelSpec;
using covariance::Responses;

// Each ranking is whole while all of them have no more entries than this, and is never cut shorter
// than the second.
constexpr Index MOST_ENTRIES = 20'000, FEWEST_RANKED = 10;

// The experiments in use together with the planned ones.
struct Campaign {
  covariance::Projection projection;
  // Positions in that projection.
  std::vector<Index> used = {}, planned = {};
};

Campaign campaign_of(const covariance::Projection& projection, const std::vector<Index>& used,
                     const std::vector<Index>& planned) {
  std::vector<Index> both;
  std::ranges::merge(used, planned, std::back_inserter(both));
  Campaign campaign{covariance::restricted(projection, both)};
  for (Index i = 0; i < std::ssize(both); ++i) {
    (std::ranges::binary_search(used, both[i]) ? campaign.used : campaign.planned).push_back(i);
  }
  return campaign;
}

// Whether a model's terms for the experiments in use are its terms for the whole campaign too.
bool is_extensible(const ModelSpec& spec) {
  return spec.nugget && spec.modes == 0 && (spec.kind != ModelKind::diagonal || spec.by_group);
}

// Whether the fit to the experiments in use says what method error an experiment has.
bool says_method_error(const ModelSpec& spec, const Responses& fitted, const Responses& all,
                       Index experiment) {
  const auto is_shared = [&](std::vector<std::string> Responses::*labels) {
    return (all.*labels).empty() ||
           std::ranges::count(fitted.*labels, (all.*labels)[experiment]) > 0;
  };
  if (spec.kind == ModelKind::robust) return is_shared(&Responses::experiment_kinds);
  return spec.kind != ModelKind::diagonal || is_shared(&Responses::experiment_groups);
}

// The campaign's total covariance is that of `joint`, plus offsets' offsets.
struct Errors {
  covariance::JointFactor joint;
  // Each row is an error that several experiments share. As a part of Vm it would join all blocks.
  Matrix offsets;
};

// A term that only planned experiments have gets no θ.
Errors fitted_errors(const Campaign& campaign, const ModelSpec& spec,
                     const covariance::Model& fitted, const Vector& theta) {
  const covariance::Projection& projection = campaign.projection;
  const covariance::Model model =
      make_models({spec}, projection.responses, projection.term_shape()).front();
  Vector extended = theta;
  if (spec.kind == ModelKind::diagonal) {
    const std::vector<std::string> known = fitted.theta_labels(), labels = model.theta_labels();
    extended.setZero(model.q());
    for (Index k = 0; k < extended.size(); ++k) {
      const auto found = std::ranges::find(known, labels[k]);
      if (found != known.end()) extended[k] = theta[found - known.begin()];
    }
  }
  return {covariance::TotalCovariance(projection, model).at(extended),
          Matrix(0, projection.experiments())};
}

// Each unstated error has its mean variance. A planned experiment is treated as a target is: it is
// no outlier, and the terms of a new group keep their prior.
Vector mean_sizes(const robust::Terms& terms, const RobustFindings& found) {
  Vector sizes = Vector::Zero(std::ssize(terms.terms));
  const auto mean_variance = [](const RobustFindings::TermColumns& term, Index k) {
    return term.probability[k] > 0 ? term.probability[k] * term.sd[k] * term.sd[k] : 0;
  };
  for (Index k = 0; k < std::ssize(found.kinds.name); ++k) {
    const Index position = terms.find_kind(found.kinds.name[k]).value();
    const robust::Kind& kind = terms.kinds[position];
    if (kind.scale == 0) continue;
    // The campaign's s is not quite that of the experiments in use.
    const double unit = kind.scale * kind.scale, fitted_unit = std::pow(found.kinds.scale[k], 2);
    sizes[kind.scatter_term] = mean_variance(found.kinds.scatter, k) / unit;
    if (kind.series_term) sizes[*kind.series_term] = mean_variance(found.kinds.series, k) / unit;
    for (const robust::Group& group : terms.groups) {
      if (group.kind != position) continue;
      for (const Index term : {group.scatter_term, group.offset_term}) {
        sizes[term] = robust::prior_of(terms.terms[term].kind).mean() * fitted_unit / unit;
      }
    }
    for (Index g = 0; g < std::ssize(found.groups.name); ++g) {
      if (found.groups.kind[g] != kind.name) continue;
      const robust::Group& group =
          terms.groups[terms.find_group(position, found.groups.name[g]).value()];
      sizes[group.scatter_term] = mean_variance(found.groups.scatter, g) / unit;
      sizes[group.offset_term] = mean_variance(found.groups.offset, g) / unit;
    }
  }
  return sizes;
}

Errors robust_errors(const Campaign& campaign, const Adjustment& adjustment) {
  const Responses& responses = campaign.projection.responses;
  const robust::Terms terms(responses);
  const Vector variances = terms.effect_variances(mean_sizes(terms, adjustment.robust.value()));
  const Index r = terms.experiments();
  Vector own(r);
  Matrix offsets = Matrix::Zero(variances.size() - r, r);
  for (Index j = 0; j < variances.size(); ++j) {
    const double sd = terms.effects[j].loading * std::sqrt(variances[j]);
    if (j < r) own[j] = sd * sd;
    if (j >= r) offsets(j - r, terms.effects[j].experiments).setConstant(sd);
  }
  // What is left of the fitted method variances has the outliers' too.
  const BlockDiagonal stated = covariance::named_matrix(responses, "Vm");
  const Vector others = stated.diagonal() + offsets.colwise().squaredNorm().transpose();
  const Vector fitted = adjustment.posterior.method_variance(adjustment.space.used);
  own(campaign.used) = (fitted - Vector(others(campaign.used))).cwiseMax(0);
  return {covariance::joint_factor(campaign.projection, stated + BlockDiagonal::of_diagonal(own)),
          std::move(offsets)};
}

// The targets' variances: a row for the addition of each planned experiment, and a last for none.
//
// `joint` is the adjustment with the planned residuals and the offsets known. Here they are
// unknowns of a regression, the former with a flat prior. All are sums of squares, so a wide prior
// cancels nothing.
Matrix variances_after_each(const Campaign& campaign, const Errors& errors) {
  const covariance::JointFactor& joint = errors.joint;
  const Index r = campaign.projection.experiments(), count = std::ssize(campaign.planned),
              shared = errors.offsets.rows();
  Matrix unknowns = Matrix::Zero(r, count + shared);
  for (Index p = 0; p < count; ++p) unknowns(campaign.planned[p], p) = 1;
  unknowns.rightCols(shared) = errors.offsets.transpose();
  const Matrix whitened = joint.total.whiten(unknowns);
  Matrix square_root = Matrix::Zero(count + shared, r + shared);
  square_root.leftCols(r) = whitened.transpose();
  square_root.bottomRightCorner(shared, shared).setIdentity();
  const Cholesky precision = LqFactors(std::move(square_root)).triangle();
  // What is unknown of the planned residuals, and of the targets, in independent unit errors.
  const Matrix planned = precision.whitener().leftCols(count).transpose();
  const Matrix targets =
      precision.whiten(Matrix((joint.loadings * whitened).transpose())).transpose();
  Matrix variances(planned.rows() + 1, targets.rows());
  for (Index p = 0; p < planned.rows(); ++p) {
    throw_if_stopped();
    const Vector direction = planned.row(p).normalized();
    const Matrix left = targets - (targets * direction) * direction.transpose();
    variances.row(p) = left.rowwise().squaredNorm().transpose();
  }
  variances.row(planned.rows()) = targets.rowwise().squaredNorm().transpose();
  return variances.rowwise() + joint.variance.transpose();
}

// With nothing measured, each experiment would be the only one, and has its stated errors.
Matrix shares_left_by_first(const covariance::Projection& projection) {
  const Responses& responses = projection.responses;
  const Vector data = projection.data_variance();
  Vector total = data + responses.experiment_covariance.diagonal();
  if (responses.method_covariance) total += responses.method_covariance->diagonal();
  const Matrix removed =
      data.cwiseQuotient(total).asDiagonal() * similarity_ck(projection).cwiseAbs2();
  return removed.array().isNaN().select(1, (1 - removed.array()).max(0));
}

// The share of each target's variance that would be left; a row for each planned experiment.
Matrix shares_left(const covariance::Projection& projection, const AdjustmentPlan& plan,
                   const Adjustment& adjustment, const std::vector<Index>& planned) {
  const ModelSpace& space = adjustment.space;
  if (space.used.empty()) return shares_left_by_first(projection);
  const Responses& fitted = space.projection.responses;
  const std::vector<ModelSpec> specs = with_defaults(plan, fitted).models;
  const Campaign campaign = campaign_of(projection, space.used, planned);
  const Index count = std::ssize(planned), t = projection.targets();
  Matrix mean = Matrix::Zero(count + 1, t);
  for (const PosteriorPoint& point : adjustment.posterior.points) {
    const ModelSpec& spec = specs[point.model];
    if (!is_extensible(spec)) return Matrix::Constant(count, t, std::nan(""));
    const Errors errors =
        spec.kind == ModelKind::robust
            ? robust_errors(campaign, adjustment)
            : fitted_errors(campaign, spec, space.models[point.model], point.theta);
    mean += point.weight * variances_after_each(campaign, errors);
    for (Index p = 0; p < count; ++p) {
      if (says_method_error(spec, fitted, projection.responses, planned[p])) continue;
      mean.row(p).setConstant(std::nan(""));
    }
  }
  Matrix shares = Matrix::Ones(count, t);
  for (Index j = 0; j < t; ++j) {
    if (mean(count, j) > 0) shares.col(j) = mean.col(j).head(count) / mean(count, j);
  }
  return shares;
}

// Appends the most valuable of these experiments, from the top down, and those of unknown worth
// last.
void append_ranked(const Responses& responses, Index target, const std::vector<Index>& experiments,
                   const Vector& sd_without, const Vector& sd_with, std::vector<Worth>& ranking) {
  const Vector left = (sd_without.array() == 0).select(1, sd_with.cwiseQuotient(sd_without));
  const Vector removed = (left.array() > 1).select(0, 1 - left.array().square());
  const Vector merits = removed.array().isNaN().select(1, 2 + removed.array());
  for (const Index k :
       largest(merits, std::max(FEWEST_RANKED, MOST_ENTRIES / responses.targets()))) {
    const Index i = experiments[k];
    ranking.push_back({responses.target_names[target], responses.experiment_names[i],
                       std::isnan((*responses.residual)[i]), sd_without[k], sd_with[k],
                       removed[k]});
  }
}

}  // namespace

std::vector<Worth> worth_of(const covariance::Projection& projection, const AdjustmentPlan& plan,
                            const Adjustment& adjustment) {
  const Responses& responses = projection.responses;
  if (adjustment.space.used.empty() && responses.experiment_covariance.is_zero()) return {};
  const Posterior& posterior = adjustment.posterior;
  const std::vector<Index> planned = covariance::planned_experiments(responses);
  const Matrix left =
      planned.empty() ? Matrix() : shares_left(projection, plan, adjustment, planned);
  const std::vector<Index>& used = adjustment.space.used;
  const Vector left_out_variance = posterior.left_out.variance(used);
  std::vector<Worth> ranking;
  for (Index j = 0; j < responses.targets(); ++j) {
    const double sd = adjustment.rows[adjustment.adopted].sd[j];
    if (!planned.empty()) {
      append_ranked(responses, j, planned, Vector::Constant(left.rows(), sd),
                    sd * left.col(j).cwiseSqrt(), ranking);
    }
    // The shift moves with a residual by its gain, and the others leave that residual uncertain.
    const Vector gain = posterior.target_gain(j, used);
    const Vector sd_without = (sd * sd + gain.array().square() * left_out_variance.array()).sqrt();
    append_ranked(responses, j, used, sd_without, Vector::Constant(gain.size(), sd), ranking);
  }
  return ranking;
}

}  // namespace abic::adjust
