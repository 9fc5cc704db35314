#include "abic/nuclear/sensitivities.h"

#include <algorithm>
#include <array>

#include "abic/core/text.h"

namespace abic::nuclear {
namespace {

bool is_channel_beside(int channel, int main) {
  constexpr int LAST_CAPTURE = 117;
  if (main == mt::N_GAMMA) return channel > mt::N_GAMMA && channel <= LAST_CAPTURE;
  constexpr std::array MULTIPLYING = {11, 17, 24, 25, 30, 37, 41, 42};
  return std::ranges::count(MULTIPLYING, channel) > 0;
}

}  // namespace

bool names_k_eff(std::string_view response) {
  std::string letters = lower_case(response);
  std::erase_if(letters,
                [](char letter) { return letter == '-' || letter == '_' || letter == ' '; });
  return letters.empty() || letters == "k" || letters == "keff" || letters == "keffective";
}

Vector rest_of_channels(const Vector& all_channels, const Reaction& main,
                        const Profiles& profiles) {
  Vector rest = all_channels;
  for (auto entry = profiles.lower_bound({main.nuclide, 0});
       entry != profiles.end() && entry->first.nuclide == main.nuclide; ++entry) {
    const std::optional<int> parent = parent_of(entry->first.mt);
    if (parent && profiles.contains({main.nuclide, *parent})) continue;
    if (is_channel_beside(parent.value_or(entry->first.mt), main.mt)) rest -= entry->second;
  }
  return rest;
}

}  // namespace abic::nuclear
