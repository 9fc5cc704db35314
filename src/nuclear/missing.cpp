#include "abic/nuclear/missing.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "abic/core/text.h"

namespace abic::nuclear {
namespace {

// With less, an sd of 5% would be under 5 pcm of k-eff.
constexpr double NOTED_SENSITIVITY = 1e-3;

// Whether the MT is of a cross section or of nu-bar. Yields of particles, heating and lumps are
// made of reactions that have numbers of their own.
bool can_be_scaled(int number) {
  constexpr int LAST_CHANNEL = 200;
  return (number >= 0 && number <= LAST_CHANNEL) || parent_of(number) || number == mt::NU_TOTAL ||
         number == mt::NU_DELAYED || number == mt::NU_PROMPT;
}

}  // namespace

std::vector<Reaction> assumed_reactions(const std::vector<MatchedSystem>& systems,
                                        double missing_sd) {
  if (missing_sd == 0) return {};
  std::set<Reaction> reactions;
  for (const MatchedSystem& system : systems) {
    for (const auto& [reaction, sums] : system.uncovered) {
      if (sums.net != 0 && can_be_scaled(reaction.mt)) reactions.insert(reaction);
    }
  }
  return {reactions.begin(), reactions.end()};
}

std::vector<covariance::MissingReaction> missing_reactions(
    const std::vector<MatchedSystem>& systems, const covariance::Responses& responses,
    double missing_sd) {
  const std::vector<Reaction> assumed = assumed_reactions(systems, missing_sd);
  std::map<Reaction, covariance::MissingReaction> largest;
  for (Index i = 0; i < std::ssize(systems); ++i) {
    const Index target = i - responses.experiments();
    for (const auto& [reaction, sums] : systems[i].uncovered) {
      if (sums.absolute <= largest[reaction].sensitivity) continue;
      largest[reaction] = {
          .name = reaction_name(reaction),
          .zaid = reaction.nuclide.zaid,
          .isomer = reaction.nuclide.isomer,
          .mt = reaction.mt,
          .sensitivity = sums.absolute,
          .system = target < 0 ? responses.experiment_names[i] : responses.target_names[target],
          .assumed_sd = std::ranges::binary_search(assumed, reaction) ? missing_sd : 0};
    }
  }
  std::vector<covariance::MissingReaction> missing;
  missing.reserve(largest.size());
  for (auto& [reaction, entry] : largest) missing.push_back(std::move(entry));
  std::ranges::stable_sort(missing, std::greater{}, &covariance::MissingReaction::sensitivity);
  return missing;
}

std::vector<std::string> notes_on_left_out(
    const std::vector<covariance::MissingReaction>& missing) {
  std::vector<std::string> names;
  bool could_be_assumed = false, is_any_assumed = false;
  for (const covariance::MissingReaction& reaction : missing) {
    is_any_assumed = is_any_assumed || reaction.assumed_sd > 0;
    if (reaction.assumed_sd > 0 || reaction.sensitivity < NOTED_SENSITIVITY) continue;
    could_be_assumed = could_be_assumed || can_be_scaled(static_cast<int>(reaction.mt));
    names.push_back(
        fmt::format("{} ({:.2g} in {})", reaction.name, reaction.sensitivity, reaction.system));
  }
  if (names.empty()) return {};
  return {fmt::format(
      "these reactions have no covariance and are taken as exactly known, though their sums of "
      "|sensitivity| are not small: {}{}",
      some_of(names, 5),
      could_be_assumed && !is_any_assumed ? "; an import with missing_sd gives them an sd" : "")};
}

}  // namespace abic::nuclear
