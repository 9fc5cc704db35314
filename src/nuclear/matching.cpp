#include "abic/nuclear/matching.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "abic/core/error.h"
#include "abic/core/text.h"
#include "abic/nuclear/regroup.h"

namespace abic::nuclear {
namespace {

constexpr int MCNP_CAPTURE = -2;
constexpr int NONELASTIC = 3;
// Delayed neutrons are at most 2% of all. A response that owes them more, as beta-eff does, is not
// told by its sensitivity to all neutrons together.
constexpr double LARGE_DELAYED_SENSITIVITY = 0.05;

// The three numbers of nu-bar, or of the fission spectrum.
struct Emission {
  int total, prompt, delayed;
};
constexpr Emission NU_BAR{mt::NU_TOTAL, mt::NU_PROMPT, mt::NU_DELAYED};
constexpr Emission SPECTRUM{mt::CHI, mt::CHI_PROMPT, mt::CHI_DELAYED};

// A difference of printed profiles is never exactly zero.
bool is_rounding(const Vector& difference, const Vector& whole) {
  return difference.lpNorm<1>() <= 1e-4 * whole.lpNorm<1>();
}

void add_to(Profiles& profiles, const Reaction& reaction, const Vector& values) {
  const auto [entry, is_new] = profiles.emplace(reaction, values);
  if (!is_new) entry->second += values;
}

// Gives each reaction a profile under the number that a library uses, if the file has it only as
// parts or within a sum.
Profiles with_wholes(const Profiles& given) {
  Profiles profiles = given;
  for (const auto& [reaction, values] : given) {
    const auto& [nuclide, mt] = reaction;
    const std::optional<int> parent = parent_of(mt);
    if (parent && !given.contains({nuclide, *parent})) add_to(profiles, {nuclide, *parent}, values);
    if (mt == mt::ALL_CAPTURE || mt == MCNP_CAPTURE) {
      const Reaction main{nuclide, mt::N_GAMMA};
      const Vector rest = rest_of_channels(values, main, given);
      if (!is_rounding(rest, values)) profiles.emplace(main, rest);
    }
  }
  return profiles;
}

// Leaves the nuclide one profile under the total's number, and a delayed one only where that does
// not speak for it. `is_prompt` tells whether the covariance is of the prompt neutrons alone.
void merge_emission(Profiles& profiles, const Nuclide& nuclide, const Emission& emission,
                    bool is_prompt) {
  const Reaction total{nuclide, emission.total}, delayed{nuclide, emission.delayed};
  const auto prompt = profiles.extract({nuclide, emission.prompt});
  const bool has_total = profiles.contains(total), has_delayed = profiles.contains(delayed);
  const bool is_mostly_delayed =
      has_delayed && profiles.at(delayed).lpNorm<1>() > LARGE_DELAYED_SENSITIVITY;
  if (prompt && is_prompt && (!has_total || is_mostly_delayed)) {
    profiles[total] = prompt.mapped();
    return;
  }
  if (prompt && !has_total) {
    profiles[total] = prompt.mapped();
    if (has_delayed) profiles[total] += profiles.at(delayed);
  }
  if (profiles.contains(total) && !is_mostly_delayed) profiles.erase(delayed);
}

// Whether other profiles of the nuclide hold what this one does.
bool is_held_by_others(const Reaction& reaction, const Profiles& profiles) {
  const auto& [nuclide, mt] = reaction;
  if (mt == mt::ALL_CAPTURE || mt == MCNP_CAPTURE || parent_of(mt)) return true;
  if (!is_sum(mt)) return false;
  // Of sums that overlap, the widest stands for the others.
  if (mt != mt::TOTAL && profiles.contains({nuclide, mt::TOTAL})) return true;
  if (mt != mt::TOTAL && mt != NONELASTIC && profiles.contains({nuclide, NONELASTIC})) return true;
  for (auto other = profiles.lower_bound({nuclide, 0});
       other != profiles.end() && other->first.nuclide == nuclide; ++other) {
    if (!is_sum(other->first.mt)) return true;
  }
  return false;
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
void require_relative(const MatchedSystem& system, const CovarianceLibrary& library) {
  for (const auto& [reaction, profile] : system.profiles) {
    const CovarianceSet& set = library.set_of(reaction);
    if (set.is_absolute.has_value()) continue;
    const double sd = std::sqrt(library.variance_from(reaction, profile));
    if (sd > 0.5) {
      throw InputError::at(
          set.source,
          "{} alone puts an uncertainty of {:.3g}% on {}. If the tape's covariances are "
          "absolute, list it as {{ file = \"...\", absolute = true }}; if they and the "
          "sensitivities are relative, say absolute = false",
          reaction_name(reaction), 100 * sd, system.source);
    }
  }
}

class Matcher {
 public:
  Matcher(const Sensitivities& file, const CovarianceLibrary& library, const Aliases& aliases)
      : library_(library),
        aliases_(aliases),
        regrouping_(file.boundaries, library.boundaries()),
        profiles_(with_wholes(file.profiles)) {
    system_.source = file.source;
    system_.passed_over = file.passed_over;
    for (const auto& [reaction, values] : file.profiles) {
      if (!nuclides_.contains(reaction.nuclide)) add_nuclide(reaction.nuclide);
    }
  }

  MatchedSystem match() && {
    for (const auto& [given, rest] : take_covered()) {
      if (is_rounding(rest, profiles_.at(given)) || share_out(given, rest)) continue;
      ProfileSums& sums = system_.uncovered[in_library(given)];
      if (!overlaps_given_lump(given)) sums.net += rest.sum();
      sums.absolute += rest.lpNorm<1>();
    }
    if (matched_ > 0) {
      system_.outside_share /= matched_;
      system_.split_share /= matched_;
    }
    std::erase_if(system_.profiles, [](const auto& entry) { return entry.second.isZero(0); });
    return std::move(system_);
  }

 private:
  Nuclide covariance_nuclide(const Nuclide& nuclide) const {
    const std::vector<int> choices = covariance_zaids_of(nuclide.zaid, aliases_);
    for (const int zaid : choices) {
      if (library_.has(Nuclide{zaid, nuclide.isomer})) return {zaid, nuclide.isomer};
    }
    return {choices.front(), nuclide.isomer};
  }

  void add_nuclide(const Nuclide& given) {
    const Nuclide nuclide = covariance_nuclide(given);
    nuclides_.emplace(given, nuclide);
    for (const Emission& emission : {NU_BAR, SPECTRUM}) {
      merge_emission(profiles_, given, emission, library_.is_prompt({nuclide, emission.total}));
    }
  }

  Reaction in_library(const Reaction& given) const {
    return {nuclides_.at(given.nuclide), given.mt};
  }

  // The profile on the library's groups. It counts as matched.
  Vector regrouped(const Vector& values) {
    matched_ += values.lpNorm<1>();
    system_.outside_share += regrouping_.outside(values);
    system_.split_share += regrouping_.split(values);
    return regrouping_.apply(values);
  }

  // Takes each profile that has a covariance, and returns what is left, by the file's own nuclides.
  Profiles take_covered() {
    Profiles left;
    for (const auto& [given, values] : profiles_) {
      const std::optional<Reaction> holder = library_.holder_of(in_library(given));
      if (!holder) {
        if (!is_held_by_others(given, profiles_)) left.emplace(given, values);
        continue;
      }
      const bool file_has_lump =
          holder->mt != given.mt && profiles_.contains({given.nuclide, holder->mt});
      if (!file_has_lump) add_to(system_.profiles, *holder, regrouped(values));
      // A whole has a lower MT than its parts, so it is there by now.
      if (const auto parent = parent_of(given.mt)) left.at({given.nuclide, *parent}) -= values;
    }
    return left;
  }

  // Whether a lump that the file has holds an unknown share of this whole's profile.
  bool overlaps_given_lump(const Reaction& whole) const {
    for (int part = 1; part <= mt::LAST_PART; ++part) {
      if (parent_of(part) != whole.mt || profiles_.contains({whole.nuclide, part})) continue;
      const std::optional<Reaction> holder = library_.holder_of(in_library({whole.nuclide, part}));
      if (holder && profiles_.contains({whole.nuclide, holder->mt})) return true;
    }
    return false;
  }

  // Gives the rest of a whole to the lumps that hold its other parts, if it can.
  bool share_out(const Reaction& whole, const Vector& rest) {
    std::set<int> known_parts;
    for (auto entry = profiles_.upper_bound(whole);
         entry != profiles_.end() && entry->first.nuclide == whole.nuclide; ++entry) {
      if (is_lump(entry->first.mt)) return false;
      if (parent_of(entry->first.mt) == whole.mt) known_parts.insert(entry->first.mt);
    }
    const auto shares = library_.shares_of(in_library(whole), known_parts);
    if (shares.empty()) return false;
    const Vector values = regrouped(rest);
    for (const auto& [holder, share] : shares) {
      add_to(system_.profiles, holder, values.cwiseProduct(share));
    }
    system_.shared_out.insert(in_library(whole));
    return true;
  }

  const CovarianceLibrary& library_;
  const Aliases& aliases_;
  Regrouping regrouping_;
  // The file's profiles, under the numbers that a library uses.
  Profiles profiles_;
  // From the file's nuclides to the library's.
  std::map<Nuclide, Nuclide> nuclides_;
  // The sum of |sensitivity| that has found a covariance.
  double matched_ = 0;
  MatchedSystem system_;
};

// Names the system with the largest share, if that is above `least`.
void note_share(const std::vector<MatchedSystem>& systems, double MatchedSystem::*share,
                double least, std::string_view fate, std::vector<std::string>& notes) {
  const auto files =
      std::ranges::count_if(systems, [&](const auto& system) { return system.*share > least; });
  if (files == 0) return;
  const MatchedSystem& worst = *std::ranges::max_element(systems, {}, share);
  const std::string among = files > 1 ? fmt::format(" (the most among {} such files)", files) : "";
  notes.push_back(fmt::format("{}: {:.2g}% of its sensitivity {}{}", worst.source,
                              100 * worst.*share, fate, among));
}

}  // namespace

std::vector<int> covariance_zaids_of(int zaid, const Aliases& aliases) {
  if (aliases.contains(zaid)) return {aliases.at(zaid)};
  std::vector<int> choices = free_zaids_of(zaid);
  // A library of SCALE's has copies for bound nuclides, and might have no more than those.
  if (choices.front() != zaid) choices.push_back(zaid);
  for (int& choice : choices) {
    if (aliases.contains(choice)) choice = aliases.at(choice);
  }
  return choices;
}

MatchedSystem match(const Sensitivities& file, const CovarianceLibrary& library,
                    const Aliases& aliases) {
  require_electronvolts(file, library);
  MatchedSystem system = Matcher(file, library, aliases).match();
  require_relative(system, library);
  return system;
}

std::vector<std::string> matching_notes(const std::vector<MatchedSystem>& systems) {
  std::vector<std::string> notes;
  note_share(systems, &MatchedSystem::split_share, 1e-3,
             "is shared out between covariance groups, since its own groups straddle their "
             "boundaries; that is an approximation",
             notes);
  note_share(systems, &MatchedSystem::outside_share, 1e-6,
             "lies outside the tapes' energies, and is left out", notes);
  std::set<std::string> passed_over, shared_out;
  for (const MatchedSystem& system : systems) {
    passed_over.insert(system.passed_over.begin(), system.passed_over.end());
    for (const Reaction& whole : system.shared_out) shared_out.insert(reaction_name(whole));
    if (!system.profiles.empty()) continue;
    notes.push_back(fmt::format("{}: none of its sensitivities has a covariance", system.source));
  }
  if (!passed_over.empty()) {
    notes.push_back(
        fmt::format("no covariance can match these sensitivities, which are left out: {}",
                    fmt::join(passed_over, ", ")));
  }
  if (!shared_out.empty()) {
    notes.push_back(fmt::format(
        "the tapes have {} only in parts, some of them lumped (MT 851 to 870); these are taken to "
        "be all its parts, and share its sensitivity as they do its cross section",
        some_of({shared_out.begin(), shared_out.end()}, 5)));
  }
  return notes;
}

}  // namespace abic::nuclear
