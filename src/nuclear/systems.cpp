#include "abic/nuclear/systems.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "abic/core/error.h"
#include "abic/core/interruption.h"
#include "abic/core/text.h"
#include "abic/nuclear/responses.h"

namespace abic::nuclear {
namespace {

// The systems that people adjust with are near critical.
bool is_likely_k_eff(double value) {
  return value > 0.5 && value < 1.5;
}

// For a file that names its responses: the one that was read must be the one that is meant.
void require_meant_response(const Sensitivities& file, const StateSpec& state,
                            std::optional<double> calculated, const std::string& place) {
  const bool is_k_eff = names_k_eff(file.response);
  const bool is_unlike_k_eff = calculated && !is_likely_k_eff(*calculated);
  const bool is_in_doubt = !is_k_eff || (is_unlike_k_eff && file.responses.size() > 1);
  if (state.response.empty() && is_in_doubt) {
    throw InputError::at(
        place, "{}, so say which response of {} is meant: {}",
        is_k_eff ? "the calculated value is far from 1" : "the file has no k-eff sensitivities",
        file.source, some_of(file.responses, 20));
  }
  if (is_k_eff && calculated.value_or(0) < 0) {
    throw InputError::at(place,
                         "the calculated value is negative, but the sensitivities of {} are those "
                         "of k-eff, not of a reactivity",
                         file.source);
  }
}

// For a file with one response and no name for it: its value must fit what the user says.
void require_fitting_value(const Sensitivities& file, const StateSpec& state,
                           std::optional<double> calculated, const std::string& place) {
  if (!file.value || !calculated) return;
  if (*calculated < 0 && *file.value >= 0) {
    throw InputError::at(place,
                         "the calculated value is negative, but {} gives its response as {:g}, so "
                         "the sign of its sensitivities is in doubt; the file of a negative "
                         "reactivity must give it as negative",
                         file.source, *file.value);
  }
  const bool is_other_value = std::abs(*calculated - *file.value) > 0.2 * *file.value;
  if (!names_k_eff(state.response) && is_likely_k_eff(*file.value) && is_other_value) {
    throw InputError::at(place,
                         "the response \"{}\" is calculated as {:g}, but {} has one response, "
                         "whose value is {:g}; give the response's own sensitivities",
                         state.response, *calculated, file.source, *file.value);
  }
}

std::string kind_of(const Sensitivities& file, const StateSpec& state,
                    std::optional<double> value) {
  return kind_of_response(file.response.empty() ? state.response : file.response,
                          value ? value : file.value);
}

// A relation's value, and the derivatives of its logarithm by those of the two responses.
struct Combination {
  double value, state_weight, reference_weight;
};

Combination combination_of(Relation relation, double state, double reference) {
  if (relation == Relation::ratio) return {state / reference, 1, -1};
  const double difference = state - reference;
  if (relation == Relation::difference) {
    return {difference, state / difference, -reference / difference};
  }
  return {difference / (state * reference), reference / difference, -state / difference};
}

// The files are matched first, since they may differ in their groups and their reactions.
MatchedSystem combined(const MatchedSystem& state, const MatchedSystem& reference,
                       const Combination& weights) {
  MatchedSystem sum;
  sum.source = fmt::format("{} with {}", state.source, reference.source);
  for (const auto& [part, weight] :
       {std::pair(&state, weights.state_weight), std::pair(&reference, weights.reference_weight)}) {
    for (const auto& [reaction, profile] : part->profiles) {
      sum.profiles.try_emplace(reaction, Vector::Zero(profile.size())).first->second +=
          weight * profile;
    }
    for (const auto& [reaction, sums] : part->uncovered) {
      sum.uncovered[reaction].net += weight * sums.net;
      sum.uncovered[reaction].absolute += weight * sums.absolute;
    }
    sum.shared_out.insert(part->shared_out.begin(), part->shared_out.end());
    sum.passed_over.insert(sum.passed_over.end(), part->passed_over.begin(),
                           part->passed_over.end());
    sum.outside_share = std::max(sum.outside_share, part->outside_share);
    sum.split_share = std::max(sum.split_share, part->split_share);
  }
  // The sum of |difference| is at least as large as either of these.
  for (auto& [reaction, sums] : sum.uncovered) {
    sums.absolute = std::max(std::abs(sums.absolute), std::abs(sums.net));
  }
  std::erase_if(sum.uncovered, [](const auto& entry) { return entry.second.absolute == 0; });
  std::erase_if(sum.profiles, [](const auto& entry) { return entry.second.isZero(0); });
  return sum;
}

// `key` is where the user may state the value. Only a ratio can do without.
void require_usable_state(const Sensitivities& file, std::string_view key,
                          const SystemSpec& system) {
  if (!file.value && system.relation != Relation::ratio) {
    throw InputError::at(system.place,
                         "{} does not hold its response's value, which the difference needs; give "
                         "it as {}",
                         file.source, key);
  }
  if (file.value == 0) {
    throw InputError::at(system.place, "the response of {} is zero, so nothing is relative to it",
                         file.source);
  }
  if (system.relation == Relation::worth &&
      kind_of_response(file.response, file.value) != "k-eff") {
    throw InputError::at(system.place,
                         "a worth is made of two k-eff, but the response of {} is none; the "
                         "relation \"difference\" takes any",
                         file.source);
  }
}

}  // namespace

std::set<int> SystemLoader::zaids_of(const SystemSpec& system) {
  // Beyond 80 MB, files are read a second time.
  constexpr Index MOST_KEPT = 10'000'000;
  std::set<int> zaids;
  for (const StateSpec* state : {&system.state, &system.reference}) {
    if (!state->load) continue;
    throw_if_stopped();
    Sensitivities file = state->load();
    for (const auto& [reaction, profile] : file.profiles) {
      for (const int zaid : covariance_zaids_of(reaction.nuclide.zaid, aliases_))
        zaids.insert(zaid);
      kept_numbers_ += profile.size();
    }
    if (kept_numbers_ <= MOST_KEPT) kept_.emplace(state, std::move(file));
  }
  return zaids;
}

Sensitivities SystemLoader::load(const StateSpec& state, std::optional<double> value,
                                 const std::string& place) {
  throw_if_stopped();
  auto kept = kept_.extract(&state);
  Sensitivities file = kept ? std::move(kept.mapped()) : state.load();
  if (file.responses.empty()) {
    require_fitting_value(file, state, value, place);
  } else {
    require_meant_response(file, state, value, place);
  }
  // Residuals and shifts are relative to the calculated value, sign and all.
  if (file.is_relative_to_magnitude && file.value.value_or(0) < 0) {
    for (auto& [reaction, profile] : file.profiles) profile = -profile;
    negative_files_.push_back(file.source);
  }
  if (state.value) file.value = state.value;
  return file;
}

LoadedResponse SystemLoader::add(const SystemSpec& system, std::optional<double> calculated,
                                 const CovarianceLibrary& library) {
  if (system.relation) return add_relation(system, calculated, library);
  const Sensitivities file = load(system.state, calculated, system.place);
  if (file.responses.empty()) require_one_name(file, system);
  systems_.push_back(match(file, library, aliases_));
  return {kind_of(file, system.state, calculated), file.value, file.value_sd};
}

LoadedResponse SystemLoader::add_relation(const SystemSpec& system,
                                          std::optional<double> calculated,
                                          const CovarianceLibrary& library) {
  constexpr double NOTED_NOISE = 0.1;
  const Sensitivities state = load(system.state, system.state.value, system.place);
  const Sensitivities reference = load(system.reference, system.reference.value, system.place);
  require_usable_state(state, "state_value", system);
  require_usable_state(reference, "reference_value", system);
  const Combination combination =
      combination_of(system.relation.value(), state.value.value_or(1), reference.value.value_or(1));
  if (!std::isfinite(combination.state_weight) || !std::isfinite(combination.value)) {
    throw InputError::at(system.place,
                         "the two responses are {:g} and {:g}, and nothing can be relative to "
                         "their difference; give more digits as state_value and reference_value",
                         state.value.value_or(1), reference.value.value_or(1));
  }
  systems_.push_back(
      combined(match(state, library, aliases_), match(reference, library, aliases_), combination));

  const bool is_reactivity =
      system.relation == Relation::worth ||
      (system.relation == Relation::difference && kind_of(state, system.state, {}) == "k-eff");
  LoadedResponse response{is_reactivity ? "reactivity" : "ratio"};
  if (!state.value || !reference.value) return response;
  if (calculated.value_or(0) * combination.value < 0) {
    throw InputError::at(system.place,
                         "the calculated value is {:g}, but the two files give {:g}; the reference "
                         "is the state before the change, or the denominator",
                         calculated.value_or(0), combination.value);
  }
  response.value = combination.value;
  if (!state.value_sd || !reference.value_sd) return response;
  const double noise =
      std::hypot(combination.state_weight * *state.value_sd / *state.value,
                 combination.reference_weight * *reference.value_sd / *reference.value);
  if (noise > NOTED_NOISE) noisy_differences_.push_back(system.place);
  response.value_sd = noise * std::abs(combination.value);
  return response;
}

void SystemLoader::require_one_name(const Sensitivities& file, const SystemSpec& system) {
  const std::string& response = system.state.response;
  if (response.empty()) return;
  const std::string name = names_k_eff(response) ? "k-eff" : lower_case(response);
  const std::string& first = responses_by_file_.emplace(file.source, name).first->second;
  if (first == name) return;
  throw InputError::at(system.place, "{} has one response, but is given for \"{}\" and \"{}\"",
                       file.source, first, name);
}

std::vector<std::string> SystemLoader::notes() const {
  std::vector<std::string> notes = matching_notes(systems_);
  if (!negative_files_.empty()) {
    notes.push_back(fmt::format(
        "{}: the response is negative, so the sensitivities are taken as relative to its absolute "
        "value, as SCALE writes those of a reactivity, and their sign is changed",
        some_of(negative_files_, 5)));
  }
  if (!noisy_differences_.empty()) {
    notes.push_back(
        fmt::format("{}: the sds of the two files are over 10% of what is made of them, and so its "
                    "sensitivities are likely to be mostly noise",
                    some_of(noisy_differences_, 5)));
  }
  return notes;
}

}  // namespace abic::nuclear
