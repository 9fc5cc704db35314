// Loads the sensitivities of experiments and targets, and checks that they are of the responses
// that the user means.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "abic/nuclear/matching.h"

namespace abic::nuclear {

// One response of one sensitivity file.
struct StateSpec {
  std::function<Sensitivities()> load = {};
  // The response as the user names it, or empty text.
  std::string response = {};
  // For one of two states: the response's value, in place of any that the file has.
  std::optional<double> value = {};
};

// What is made of a state's response R and a reference's R0: 1/R0 − 1/R, R − R0, or R / R0.
enum class Relation { worth, difference, ratio };

// The sensitivities of an experiment or a target.
struct SystemSpec {
  StateSpec state;
  // Where the user stated it, for messages.
  std::string place;
  std::optional<Relation> relation = {};
  // It is used only with a relation.
  StateSpec reference = {};
};

// What a system's files say of its response. The sd is absolute.
struct LoadedResponse {
  std::string kind;
  std::optional<double> value = {}, value_sd = {};
};

// Takes one system at a time, so that only what the problem needs stays in memory.
class SystemLoader {
 public:
  explicit SystemLoader(const Aliases& aliases) : aliases_(aliases) {}

  // Reads the system ahead of add(), for the zaids whose covariances it may take.
  std::set<int> zaids_of(const SystemSpec& system);
  LoadedResponse add(const SystemSpec& system, std::optional<double> calculated,
                     const CovarianceLibrary& library);

  const std::vector<MatchedSystem>& systems() const { return systems_; }
  std::vector<std::string> notes() const;

 private:
  Sensitivities load(const StateSpec& state, std::optional<double> value, const std::string& place);
  LoadedResponse add_relation(const SystemSpec& system, std::optional<double> calculated,
                              const CovarianceLibrary& library);
  void require_one_name(const Sensitivities& file, const SystemSpec& system);

  const Aliases& aliases_;
  // The files that were read ahead, as far as there is room for them.
  std::map<const StateSpec*, Sensitivities> kept_;
  Index kept_numbers_ = 0;
  std::vector<MatchedSystem> systems_;
  std::vector<std::string> negative_files_, noisy_differences_;
  std::map<std::string, std::string> responses_by_file_;
};

}  // namespace abic::nuclear
