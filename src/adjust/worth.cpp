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

// A term that only planned experiments have gets no θ.
covariance::JointFactor fitted_factor(const Campaign& campaign, const ModelSpec& spec,
                                      const covariance::Model& fitted, const Vector& theta) {
  const covariance::Model model = make_models({spec}, campaign.projection.responses).front();
  Vector extended = theta;
  if (spec.kind == ModelKind::diagonal) {
    const std::vector<std::string> known = fitted.theta_labels(), labels = model.theta_labels();
    extended.setZero(model.q());
    for (Index k = 0; k < extended.size(); ++k) {
      const auto found = std::ranges::find(known, labels[k]);
      if (found != known.end()) extended[k] = theta[found - known.begin()];
    }
  }
  return covariance::TotalCovariance(campaign.projection, model).at(extended);
}

// Each unstated error has its mean variance. A planned experiment is treated as a target is: it is
// no outlier, and the terms of a new group keep their prior.
covariance::JointFactor robust_factor(const Campaign& campaign, const Adjustment& adjustment) {
  const Responses& responses = campaign.projection.responses;
  const RobustFindings& found = adjustment.robust.value();
  const robust::Terms terms(responses);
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
  Matrix method = covariance::named_matrix(responses, "Vm").dense() + terms.covariance_at(sizes);
  // These variances have the outliers' too.
  for (std::size_t k = 0; k < campaign.used.size(); ++k) {
    const Index i = campaign.used[k];
    method(i, i) = adjustment.posterior.method_variance[adjustment.space.used[k]];
  }
  return covariance::joint_factor(campaign.projection, std::move(method));
}

// The targets' variances: a row for the addition of each planned experiment, and a last for none.
// They are sums of squares, so nothing cancels under a wide prior.
Matrix variances_after_each(const Campaign& campaign, const covariance::JointFactor& joint) {
  const LqFactors known = covariance::factors_among(joint.total, campaign.used);
  // The parts of the planned residuals, and of the targets, that the experiments in use leave open.
  const Matrix planned =
      known.split(Matrix(joint.total.lower()(campaign.planned, Eigen::indexing::all))).across;
  const Matrix targets = known.split(joint.loadings).across;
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

// The share of each target's variance that would be left; a row for each planned experiment.
Matrix shares_left(const covariance::Projection& projection, const AdjustmentPlan& plan,
                   const Adjustment& adjustment, const std::vector<Index>& planned) {
  const ModelSpace& space = adjustment.space;
  const Responses& fitted = space.projection.responses;
  const std::vector<ModelSpec> specs = with_defaults(plan, fitted).models;
  const Campaign campaign = campaign_of(projection, space.used, planned);
  const Index count = std::ssize(planned), t = projection.targets();
  Matrix mean = Matrix::Zero(count + 1, t);
  for (const PosteriorPoint& point : adjustment.posterior.points) {
    const ModelSpec& spec = specs[point.model];
    if (!is_extensible(spec)) return Matrix::Constant(count, t, std::nan(""));
    const covariance::JointFactor joint =
        spec.kind == ModelKind::robust
            ? robust_factor(campaign, adjustment)
            : fitted_factor(campaign, spec, space.models[point.model], point.theta);
    mean += point.weight * variances_after_each(campaign, joint);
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
