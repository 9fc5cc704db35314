// Nuclides and reactions, by ENDF's numbers.
#pragma once

#include <compare>
#include <optional>
#include <string>
#include <vector>

namespace abic::nuclear {

// ENDF's reaction numbers. A fission spectrum has 1000 more than its reaction, as in SCALE.
namespace mt {
inline constexpr int TOTAL = 1;
inline constexpr int INELASTIC = 4;
inline constexpr int N_2N = 16;
inline constexpr int FISSION = 18;
inline constexpr int ALL_CAPTURE = 101;
inline constexpr int N_GAMMA = 102;
inline constexpr int MEAN_COSINE = 251;
inline constexpr int NU_TOTAL = 452;
inline constexpr int NU_DELAYED = 455;
inline constexpr int NU_PROMPT = 456;
inline constexpr int LAST_PART = 891;
inline constexpr int CHI = 1018;
inline constexpr int CHI_DELAYED = 1455;
inline constexpr int CHI_PROMPT = 1456;
}  // namespace mt

struct Nuclide {
  // 1000 Z + A.
  int zaid = 0;
  int isomer = 0;

  auto operator<=>(const Nuclide&) const = default;
};

struct Reaction {
  Nuclide nuclide;
  int mt = 0;

  auto operator<=>(const Reaction&) const = default;
};

// A name such as "Am-242m".
std::string nuclide_name(const Nuclide& nuclide);
// A name such as "U-235 fission".
std::string reaction_name(const Reaction& reaction);

// Whether the reaction is a sum of unlike ones, as the total is.
bool is_sum(int mt);
// Whether the reaction is one of ENDF's lumps: several channels with one covariance.
bool is_lump(int mt);
// The reaction that this one is a part of, as 4 for 51 to 91.
std::optional<int> parent_of(int mt);

// The free nuclides that one of SCALE's bound or free-gas identifiers may stand for, the likeliest
// first. Any other zaid stands for itself.
std::vector<int> free_zaids_of(int zaid);

}  // namespace abic::nuclear
