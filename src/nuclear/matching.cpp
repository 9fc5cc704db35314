#include "abic/nuclear/matching.h"

#include <algorithm>
#include <cmath>

#include "abic/core/error.h"
#include "abic/nuclear/regroup.h"

namespace abic::nuclear {
namespace {

constexpr int MCNP_CAPTURE = -2;

// A difference of printed profiles is never exactly zero.
bool is_rounding(const Vector& difference, const Vector& whole) {
  return difference.lpNorm<1>() <= 1e-4 * whole.lpNorm<1>();
}

void add_to(Profiles& profiles, const Reaction& reaction, const Vector& values) {
  const auto [entry, is_new] = profiles.emplace(reaction, values);
  if (!is_new) entry->second += values;
}

// Gives each reaction a profile under the number that a library uses, if the file has it only as
// parts, within a sum or under another number.
Profiles completed(const Profiles& given) {
  Profiles profiles = given;
  for (const auto& [reaction, values] : given) {
    const auto& [nuclide, mt] = reaction;
    const std::optional<int> parent = parent_of(mt);
    if (parent && !given.contains({nuclide, *parent})) add_to(profiles, {nuclide, *parent}, values);
    if (mt == mt::NU_PROMPT) profiles.emplace(Reaction{nuclide, mt::NU_TOTAL}, values);
    if (mt == mt::ALL_CAPTURE || mt == MCNP_CAPTURE) {
      const Reaction main{nuclide, mt::N_GAMMA};
      const Vector rest = rest_of_lump(values, main, given);
      if (!is_rounding(rest, values)) profiles.emplace(main, rest);
    }
  }
  return profiles;
}

// Whether other profiles of the nuclide hold what this one does.
bool is_held_by_others(const Reaction& reaction, const Profiles& profiles) {
  const auto& [nuclide, mt] = reaction;
  if (mt == mt::NU_PROMPT || mt == mt::NU_DELAYED) {
    return profiles.contains({nuclide, mt::NU_TOTAL});
  }
  if (mt == mt::ALL_CAPTURE || mt == MCNP_CAPTURE || parent_of(mt)) return true;
  if (!is_sum(mt)) return false;
  for (auto other = profiles.lower_bound({nuclide, 0});
       other != profiles.end() && other->first.nuclide == nuclide; ++other) {
    if (!is_sum(other->first.mt)) return true;
  }
  return false;
}

// A nuclide that is bound in a moderator takes the covariances of the free one.
Nuclide covariance_nuclide(const Nuclide& nuclide, const Aliases& aliases) {
  if (const auto found = aliases.find(nuclide.zaid); found != aliases.end()) {
    return {found->second, nuclide.isomer};
  }
  const int zaid = nuclide.zaid % 1'000'000;
  if (zaid != nuclide.zaid) return covariance_nuclide({zaid, nuclide.isomer}, aliases);
  return {zaid == 1801 || zaid == 1901 ? 1001 : zaid, nuclide.isomer};
}

void require_electronvolts(const Sensitivities& file, const CovarianceLibrary& library) {
  const double top = file.boundaries[file.boundaries.size() - 1];
  const double library_top = library.boundaries()[library.groups()];
  if (top <= 200 && library_top >= 1e5) {
    throw InputError::at(file.source,
                         "its highest energy is {:g} eV, but the tapes reach {:g} eV; an .sdf file "
                         "must give energies in eV, not MeV",
                         top, library_top);
  }
  if (top <= library.boundaries()[0] || file.boundaries[0] >= library_top) {
    throw InputError::at(file.source,
                         "its energies, {:g} to {:g} eV, are all outside those of the tapes",
                         file.boundaries[0], top);
  }
}

// No relative covariance puts half of k-eff in doubt, but one in barns squared does.
void require_relative(const MatchedSystem& system, const std::string& file,
                      const CovarianceLibrary& library) {
  for (const auto& [reaction, profile] : system.profiles) {
    const TapeMaterial& material = library.material_of(reaction);
    if (material.is_absolute.has_value()) continue;
    const double sd = std::sqrt(library.variance_from(reaction, profile));
    if (sd > 0.5) {
      throw InputError::at(
          material.source,
          "{} alone puts an uncertainty of {:.3g}% on {}. If the tape's covariances are "
          "absolute, list it as {{ file = \"...\", absolute = true }}; if they are relative, say "
          "absolute = false",
          reaction_name(reaction), 100 * sd, file);
    }
  }
}

}  // namespace

MatchedSystem match(const Sensitivities& file, const CovarianceLibrary& library,
                    const Aliases& aliases) {
  require_electronvolts(file, library);
  const Profiles profiles = completed(file.profiles);
  const Regrouping regrouping(file.boundaries, library.boundaries());
  MatchedSystem system;
  double matched = 0;
  // By the file's own nuclides. A whole comes before its parts, which may then take from it.
  Profiles uncovered;
  for (const auto& [given, values] : profiles) {
    const Reaction reaction{covariance_nuclide(given.nuclide, aliases), given.mt};
    if (!library.has(reaction)) {
      if (!is_held_by_others(given, profiles)) uncovered.emplace(given, values);
      continue;
    }
    add_to(system.profiles, reaction, regrouping.apply(values));
    matched += values.lpNorm<1>();
    system.outside_share += regrouping.outside(values);
    system.split_share += regrouping.split(values);
    if (const auto parent = parent_of(given.mt)) uncovered.at({given.nuclide, *parent}) -= values;
  }
  for (const auto& [given, rest] : uncovered) {
    if (is_rounding(rest, profiles.at(given))) continue;
    system.uncovered[{covariance_nuclide(given.nuclide, aliases), given.mt}] += rest.lpNorm<1>();
  }
  if (matched > 0) {
    system.outside_share /= matched;
    system.split_share /= matched;
  }
  std::erase_if(system.profiles, [](const auto& entry) { return entry.second.isZero(0); });
  require_relative(system, file.source, library);
  return system;
}

std::vector<UncoveredReaction> uncovered_reactions(const std::vector<MatchedSystem>& systems) {
  std::map<Reaction, UncoveredReaction> largest;
  for (std::size_t i = 0; i < systems.size(); ++i) {
    for (const auto& [reaction, size] : systems[i].uncovered) {
      if (size > largest[reaction].size) largest[reaction] = {reaction, size, i};
    }
  }
  std::vector<UncoveredReaction> result;
  result.reserve(largest.size());
  for (const auto& [reaction, entry] : largest) result.push_back(entry);
  std::ranges::stable_sort(result, std::greater{}, &UncoveredReaction::size);
  return result;
}

}  // namespace abic::nuclear
