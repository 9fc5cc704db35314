#include "abic/adjust/rankings.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <numeric>

#include "abic/nuclear/labels.h"

namespace abic::adjust {
namespace {

using covariance::ParameterLabels;

// What one entry of a ranking is about.
struct Source {
  std::string name;
  nuclear::Reaction reaction = {};
  std::int64_t first_group = 0, last_group = 0;
};

void append(ReactionColumns& columns, Source source) {
  columns.name.push_back(std::move(source.name));
  columns.zaid.push_back(source.reaction.nuclide.zaid);
  columns.isomer.push_back(source.reaction.nuclide.isomer);
  columns.mt.push_back(source.reaction.mt);
}

Source source_at(const ParameterLabels& labels, Index parameter) {
  return {nuclear::reaction_name_at(labels, parameter), nuclear::reaction_at(labels, parameter)};
}

// Sets the groups that hold all but a hundredth, at each end, of the target's Σ |g| sd over a
// reaction's parameters, which are in the order of their groups.
void set_groups(const covariance::Problem& problem, const Propagation& propagation, Index target,
                const std::vector<Index>& parameters, Source& source) {
  constexpr double TAIL = 0.01;
  const Vector g = problem.sensitivity(problem.responses.experiments() + target, parameters);
  const Vector variance = propagation.parameter_variance(parameters);
  const Vector weights = g.cwiseAbs().cwiseProduct(variance.cwiseMax(0).cwiseSqrt());
  const double total = weights.sum();
  double below = 0;
  for (Index k = 0; k < weights.size(); ++k) {
    if (below <= TAIL * total) source.first_group = problem.labels.group[parameters[k]];
    if (below < (1 - TAIL) * total) source.last_group = problem.labels.group[parameters[k]];
    below += weights[k];
  }
}

// `source_of` describes a column of the shares, for a target.
UncertaintyRanking rank_shares(const std::vector<std::string>& targets,
                               const VarianceShares& shares,
                               const std::function<Source(Index, Index)>& source_of) {
  UncertaintyRanking ranking;
  for (Index target = 0; target < std::ssize(targets); ++target) {
    const auto add = [&](Source source, double prior, double posterior) {
      ranking.target.push_back(targets[target]);
      ranking.first_group.push_back(source.first_group);
      ranking.last_group.push_back(source.last_group);
      append(ranking.source, std::move(source));
      ranking.prior_variance.push_back(prior);
      ranking.variance.push_back(posterior);
    };
    Vector prior_left = shares.prior.row(target), posterior_left = shares.posterior.row(target);
    for (const Index column : largest(prior_left.cwiseAbs().cwiseMax(posterior_left.cwiseAbs()))) {
      add(source_of(column, target), prior_left[column], posterior_left[column]);
      prior_left[column] = 0;
      posterior_left[column] = 0;
    }
    if (!prior_left.isZero(0) || !posterior_left.isZero(0)) {
      add({"others"}, prior_left.sum(), posterior_left.sum());
    }
  }
  return ranking;
}

}  // namespace

std::vector<Index> largest(const Vector& sizes, Index most) {
  std::vector<Index> order;
  for (Index i = 0; i < sizes.size(); ++i) {
    if (sizes[i] > 0) order.push_back(i);
  }
  const auto comes_first = [&](Index a, Index b) {
    return sizes[a] == sizes[b] ? a < b : sizes[a] > sizes[b];
  };
  const auto last = order.begin() + std::min(most, std::ssize(order));
  std::partial_sort(order.begin(), last, order.end(), comes_first);
  return {order.begin(), last};
}

double signed_root(double variance) {
  return std::copysign(std::sqrt(std::abs(variance)), variance);
}

UncertaintyRanking rank_reactions(const covariance::Problem& problem,
                                  const Propagation& propagation, const VarianceShares& shares) {
  const ReactionIndex& index = propagation.index;
  const std::vector<std::int64_t>& groups = problem.labels.group;
  std::vector<Index> by_group(groups.size());
  std::iota(by_group.begin(), by_group.end(), 0);
  std::ranges::stable_sort(by_group, {}, [&](Index j) { return groups[j]; });
  std::vector<std::vector<Index>> parameters_of(index.reactions());
  for (const Index j : by_group) parameters_of[index.of_parameter[j]].push_back(j);
  return rank_shares(problem.responses.target_names, shares, [&](Index reaction, Index target) {
    Source source = source_at(problem.labels, index.first_parameter[reaction]);
    set_groups(problem, propagation, target, parameters_of[reaction], source);
    return source;
  });
}

UncertaintyRanking rank_nuclides(const covariance::Problem& problem, const ReactionIndex& index,
                                 const VarianceShares& shares) {
  if (problem.labels.zaid.empty()) return {};
  std::map<nuclear::Nuclide, std::vector<Index>> reactions_of;
  for (Index reaction = 0; reaction < index.reactions(); ++reaction) {
    const Index parameter = index.first_parameter[reaction];
    reactions_of[nuclear::reaction_at(problem.labels, parameter).nuclide].push_back(reaction);
  }
  const Matrix zeros = Matrix::Zero(problem.responses.targets(), std::ssize(reactions_of));
  VarianceShares sums{zeros, zeros};
  std::vector<nuclear::Nuclide> nuclides;
  for (const auto& [nuclide, reactions] : reactions_of) {
    const Index column = std::ssize(nuclides);
    nuclides.push_back(nuclide);
    for (const Index reaction : reactions) {
      sums.prior.col(column) += shares.prior.col(reaction);
      sums.posterior.col(column) += shares.posterior.col(reaction);
    }
  }
  return rank_shares(problem.responses.target_names, sums, [&](Index column, Index /*target*/) {
    return Source{nuclear::nuclide_name(nuclides[column]), {nuclides[column], 0}};
  });
}

PairRanking rank_pairs(const covariance::Problem& problem, const Propagation& propagation) {
  const covariance::Responses& responses = problem.responses;
  const auto [pairs, variances] = propagation.pair_variances.table();
  const auto name_of = [&](Index reaction) {
    return source_at(problem.labels, propagation.index.first_parameter[reaction]).name;
  };
  PairRanking ranking;
  for (Index target = 0; target < responses.targets(); ++target) {
    for (const Index i : largest(variances.row(target).cwiseAbs())) {
      ranking.target.push_back(responses.target_names[target]);
      ranking.first.push_back(name_of(pairs[i].first));
      ranking.second.push_back(name_of(pairs[i].second));
      ranking.prior_variance.push_back(variances(target, i));
      ranking.signed_sd.push_back(signed_root(variances(target, i)));
    }
  }
  return ranking;
}

ShiftRanking rank_shifts(const ParameterLabels& labels, const AdjustedParameters& parameters) {
  ShiftRanking ranking;
  for (const Index j : largest(parameters.shift_in_sigmas.cwiseAbs())) {
    const int group = nuclear::label_at(labels.group, j);
    const bool has_energies = group > 0 && labels.group_boundaries.size() > 0;
    append(ranking.reaction, source_at(labels, j));
    ranking.group.push_back(group);
    ranking.index.push_back(j);
    ranking.low_energy.push_back(has_energies ? labels.group_boundaries[group - 1] : std::nan(""));
    ranking.high_energy.push_back(has_energies ? labels.group_boundaries[group] : std::nan(""));
    ranking.shift.push_back(parameters.shift[j]);
    ranking.shift_in_sigmas.push_back(parameters.shift_in_sigmas[j]);
    ranking.prior_sd.push_back(parameters.prior_sd[j]);
  }
  return ranking;
}

}  // namespace abic::adjust
