#include "abic/nuclear/responses.h"

#include <algorithm>
#include <cmath>

#include "abic/core/error.h"
#include "abic/core/text.h"

namespace abic::nuclear {
namespace {

// The group as the experiments spell it.
std::string group_of(const TargetSpec& target, const std::vector<std::string>& groups) {
  const auto found = std::ranges::find(groups, lower_case(target.group), lower_case);
  return found == groups.end() ? target.group : *found;
}

double relative_sd_of(const TargetSpec& target) {
  if (!target.calculated_sd) return std::nan("");
  const double sd = *target.calculated_sd / std::abs(target.calculated.value_or(0));
  if (std::isfinite(sd) && sd >= 0) return sd;
  throw InputError::at(target.system.place,
                       "\"calculated_sd\" is in the units of \"calculated\", so it needs that "
                       "value, which must not be zero");
}

}  // namespace

std::string kind_of_response(const std::string& name, std::optional<double> value) {
  // A response with no name is k-eff over this range, which holds designs far from critical too.
  constexpr double LEAST_K_EFF = 0.2, LARGEST_K_EFF = 3;
  const double size = value.value_or(1);
  if (name.empty() ? size > LEAST_K_EFF && size < LARGEST_K_EFF : names_k_eff(name)) return "k-eff";
  const std::vector<std::string> words = {"reactivity", "worth", "void", "rho"};
  const auto is_in_name = [&](const std::string& word) {
    return lower_case(name).find(word) != std::string::npos;
  };
  return size < 0 || std::ranges::any_of(words, is_in_name) ? "reactivity" : "ratio";
}

void describe_targets(const std::vector<TargetSpec>& targets, covariance::Responses& responses) {
  Vector calculated(targets.size()), sds(targets.size());
  std::vector<std::string> groups;
  for (Index j = 0; j < calculated.size(); ++j) {
    responses.target_names.push_back(targets[j].name);
    calculated[j] = targets[j].calculated.value_or(std::nan(""));
    sds[j] = relative_sd_of(targets[j]);
    groups.push_back(group_of(targets[j], responses.experiment_groups));
  }
  if (!calculated.array().isNaN().all()) responses.target_calculated = calculated;
  if (!sds.array().isNaN().all()) responses.target_method_sd = sds;
  if (!std::ranges::all_of(groups, &std::string::empty)) responses.target_groups = groups;
}

}  // namespace abic::nuclear
