#include "abic/adjust/robust_findings.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "adjust/robust_row.h"

namespace abic::adjust {
namespace {

void append_term(const robust::Posterior& found, std::optional<Index> term, double scale,
                 RobustFindings::TermColumns& columns) {
  const double probability = term ? found.probability[*term] : std::nan("");
  columns.probability.push_back(probability);
  columns.sd.push_back(term && probability > 0
                           ? scale * std::sqrt(found.mean_size[*term] / probability)
                           : std::nan(""));
}

RobustFindings::Kinds kinds_of(const robust::Terms& terms, const robust::Posterior& found) {
  RobustFindings::Kinds kinds;
  for (const robust::Kind& kind : terms.kinds) {
    kinds.name.push_back(kind.name);
    kinds.scale.push_back(kind.scale);
    append_term(found, kind.scatter_term, kind.scale, kinds.scatter);
    append_term(found, kind.series_term, kind.scale, kinds.series);
  }
  return kinds;
}

RobustFindings::Groups groups_of(const robust::Model& model, const robust::Posterior& found) {
  const robust::Terms& terms = model.terms;
  // An experiment's share of a target's added variance is its gain times the covariance of its
  // unstated error with the target's shift.
  const Matrix gain = model.stated.total.unwhitened_rows(model.stated.loadings).transpose();
  const Matrix shares = gain.cwiseProduct(terms.on_experiments(found.covariance_with_gain));
  RobustFindings::Groups groups;
  groups.added_variance.resize(std::ssize(terms.groups), gain.cols());
  for (const robust::Group& group : terms.groups) {
    const robust::Kind& kind = terms.kinds[group.kind];
    const Index effect = group.offset_effect;
    groups.added_variance.row(std::ssize(groups.name)) =
        shares(terms.members(group), Eigen::indexing::all).colwise().sum();
    groups.name.push_back(group.name);
    groups.kind.push_back(kind.name);
    append_term(found, group.scatter_term, kind.scale, groups.scatter);
    append_term(found, group.offset_term, kind.scale, groups.offset);
    groups.shared_error.push_back(kind.scale * found.effect_mean[effect]);
    groups.shared_error_sd.push_back(
        kind.scale * std::sqrt(found.offset_variance[effect - terms.experiments()]));
  }
  return groups;
}

RobustFindings::Doubts doubts_of(const robust::Terms& terms, const robust::Posterior& found,
                                 const std::vector<std::string>& experiment_names) {
  struct Named {
    Index term, kind;
    const std::string* name;
  };
  std::vector<Named> named;
  for (const robust::Group& group : terms.groups) {
    named.push_back({group.scatter_term, group.kind, &group.name});
    named.push_back({group.offset_term, group.kind, &group.name});
  }
  for (Index i = 0; i < terms.experiments(); ++i) {
    named.push_back({i, terms.kind_of[i], &experiment_names[i]});
  }
  std::ranges::stable_sort(named, std::greater(),
                           [&](const Named& one) { return found.probability[one.term]; });
  // A short chain finds a term in a few of its draws by chance.
  constexpr double FEWEST_DRAWS = 8;
  RobustFindings::Doubts doubts;
  for (const auto& [term, kind, name] : named) {
    const double prior = robust::prior_of(terms.terms[term].kind).chance;
    const double least = std::max(2 * prior, FEWEST_DRAWS / static_cast<double>(found.draws));
    if (found.probability[term] < least) continue;
    doubts.term.push_back(terms.terms[term].kind);
    doubts.name.push_back(*name);
    doubts.prior_probability.push_back(prior);
    append_term(found, term, terms.kinds[kind].scale, doubts.posterior);
  }
  return doubts;
}

}  // namespace

RobustFindings RobustRow::findings() const {
  const robust::TargetEstimates& data = found_.data;
  const Vector& stated_variance = model_.stated.variance;
  return {.row = space_.models[position_].name,
          .draws = found_.draws,
          .relative_error = found_.relative_error(),
          .targets = {.name = responses_.target_names,
                      .stated_shift = model_.evidence_of(*responses_.residual).shift,
                      .stated_sd = stated_variance.cwiseSqrt(),
                      .shift = data.shift,
                      .sd = data.variance.cwiseSqrt(),
                      .added_sd = (data.variance - stated_variance).cwiseMax(0).cwiseSqrt(),
                      .numerical_error = data.numerical_error(),
                      .predicted_numerical_error = found_.prediction.numerical_error()},
          .kinds = kinds_of(model_.terms, found_),
          .groups = groups_of(model_, found_),
          .doubts = doubts_of(model_.terms, found_, responses_.experiment_names),
          .outlier_probability = for_all(found_.probability.head(responses_.experiments()))};
}

std::vector<std::string> notes_on(const RobustFindings& findings) {
  std::vector<std::string> notes;
  if (findings.relative_error > robust::TOLERATED_ERROR) {
    notes.push_back(fmt::format(
        "the {} draws of \"{}\" leave a numerical error of up to {:.0f}% of a target's sd",
        findings.draws, findings.row, 100 * findings.relative_error));
  }
  for (std::size_t k = 0; k < findings.kinds.name.size(); ++k) {
    if (findings.kinds.scale[k] > 0) continue;
    const std::string& kind = findings.kinds.name[k];
    notes.push_back(fmt::format(
        "most {}{}experiments state no uncertainty, so \"{}\" has no scale for their unstated "
        "errors, and adds none",
        kind, kind.empty() ? "" : " ", findings.row));
  }
  return notes;
}

}  // namespace abic::adjust
