#include "abic/adjust/data_notes.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "abic/core/text.h"
#include "abic/nuclear/labels.h"

namespace abic::adjust {
namespace {

constexpr double PERCENT = 100;
constexpr Index NAMED_REACTIONS = 3;
// A smaller share changes an sd by less than half a percent of itself.
constexpr double NOTED_SHARE = 0.01;

double share_of(double part, double whole) {
  return part == 0 ? 0 : part / whole;
}

}  // namespace

std::vector<AssumedUncertainty> assumed_uncertainties(const covariance::Problem& problem,
                                                      const ReactionIndex& index,
                                                      const VarianceShares& shares) {
  std::vector<Index> reactions;
  for (Index reaction = 0; reaction < index.reactions(); ++reaction) {
    if (nuclear::label_at(problem.labels.is_assumed, index.first_parameter[reaction]) != 0) {
      reactions.push_back(reaction);
    }
  }
  std::vector<AssumedUncertainty> targets;
  for (Index j = 0; j < problem.responses.targets() && !reactions.empty(); ++j) {
    const Vector before = shares.prior(j, reactions), after = shares.posterior(j, reactions);
    std::vector<std::string> names;
    for (const Index k : largest(before, NAMED_REACTIONS)) {
      names.push_back(
          nuclear::reaction_name_at(problem.labels, index.first_parameter[reactions[k]]));
    }
    targets.push_back({.target = problem.responses.target_names[j],
                       .prior_variance = before.sum(),
                       .variance = after.sum(),
                       .prior_share = share_of(before.sum(), shares.prior.row(j).sum()),
                       .share = share_of(after.sum(), shares.posterior.row(j).sum()),
                       .largest = fmt::format("{}", fmt::join(names, ", "))});
  }
  return targets;
}

std::vector<std::string> notes_on_assumed(const std::vector<AssumedUncertainty>& targets) {
  const auto size_of = [](const AssumedUncertainty& target) {
    return std::max(target.prior_share, target.share);
  };
  const auto noted =
      std::ranges::count_if(targets, [&](const auto& one) { return size_of(one) >= NOTED_SHARE; });
  if (noted == 0) return {};
  const AssumedUncertainty& most = *std::ranges::max_element(targets, {}, size_of);
  return {fmt::format(
      "reactions with no covariance, whose sd is only the import's missing_sd, give {:.1f}% of the "
      "variance of \"{}\" before the adjustment and {:.1f}% after{}; the largest: {}",
      PERCENT * most.prior_share, most.target, PERCENT * most.share,
      noted > 1 ? fmt::format(" (the most among {} such targets)", noted) : "", most.largest)};
}

std::vector<std::string> notes_on_shifts(const covariance::ParameterLabels& labels,
                                         const Vector& parameter_shifts,
                                         const std::vector<std::string>& targets,
                                         const Vector& target_shifts) {
  constexpr const char* MEANING =
      "a relative shift of that size changes the sign, and is beyond a linear adjustment";
  std::vector<std::string> notes;
  if (Index lowest = 0; parameter_shifts.minCoeff(&lowest) < -1) {
    const Index count = (parameter_shifts.array() < -1).count();
    notes.push_back(
        fmt::format("the shift of {} is {:.4g}%, below -100%{}; {}",
                    nuclear::parameter_name_at(labels, lowest), PERCENT * parameter_shifts[lowest],
                    count > 1 ? fmt::format(" (the lowest of {} such)", count) : "", MEANING));
  }
  std::vector<std::string> names;
  for (Index j = 0; j < target_shifts.size(); ++j) {
    if (target_shifts[j] < -1) names.push_back(targets[j]);
  }
  if (!names.empty()) {
    notes.push_back(fmt::format("the shift is below -100% for the target{} {}; {}",
                                names.size() > 1 ? "s" : "", some_of(names, 5, "\""), MEANING));
  }
  return notes;
}

}  // namespace abic::adjust
