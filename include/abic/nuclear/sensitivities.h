// Sensitivities as their file gives them, before any matching. Group boundaries are in eV, and they
// and all group values run from the lowest energy up.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "abic/core/matrix.h"
#include "abic/nuclear/reaction.h"

namespace abic::nuclear {

// For each reaction x, the sensitivity (dR/R) / (dx/x) of a response R in each group.
using Profiles = std::map<Reaction, Vector>;

struct Sensitivities {
  // The file.
  std::string source;
  Vector boundaries;
  Profiles profiles;
  // The response's value, which is k-eff as a rule, and its absolute standard deviation.
  std::optional<double> value;
  std::optional<double> value_sd;
  // The profiles are of dR/|R|, which is the opposite of dR/R where R is negative.
  bool is_relative_to_magnitude = false;
  // The name of the response that was read, and those of all in the file. Both are empty for a
  // format that has one response, with no name.
  std::string response;
  std::vector<std::string> responses;
  // The names of what is not zero, yet is no reaction that a covariance could match.
  std::vector<std::string> passed_over;
};

// Whether a response's name is empty or a spelling of k-eff.
bool names_k_eff(std::string_view response);

// What is left of `all_channels`, a profile of all capture or all (n,xn), when the channels with
// profiles of their own are taken out. `main` is (n,gamma) or (n,2n), which is to receive it.
Vector rest_of_channels(const Vector& all_channels, const Reaction& main, const Profiles& profiles);

}  // namespace abic::nuclear
