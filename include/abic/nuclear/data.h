// Sensitivities and covariances as their files give them, before any matching. Group boundaries
// are in eV, and they and all group values run from the lowest energy up.
#pragma once

#include <compare>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "abic/core/matrix.h"

namespace abic::nuclear {

// ENDF's reaction numbers, and SCALE's for the fission spectrum.
namespace mt {
inline constexpr int N_2N = 16;
inline constexpr int ALL_CAPTURE = 101;
inline constexpr int N_GAMMA = 102;
inline constexpr int MEAN_COSINE = 251;
inline constexpr int NU_TOTAL = 452;
inline constexpr int NU_DELAYED = 455;
inline constexpr int NU_PROMPT = 456;
inline constexpr int CHI = 1018;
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

// As "Am-242m" and "U-235 fission".
std::string nuclide_name(const Nuclide& nuclide);
std::string reaction_name(const Reaction& reaction);

// The reaction that this one is a part of, as 4 for 51 to 91.
std::optional<int> parent_of(int mt);

// (dk/k) / (dx/x) in each group.
using Profiles = std::map<Reaction, Vector>;

// Of a profile that lumps capture or (n,xn) channels together, what is left when the channels that
// have profiles of their own are taken out. `main` is (n,gamma) or (n,2n), which is to receive it.
Vector rest_of_lump(const Vector& lump, const Reaction& main, const Profiles& profiles);

struct Sensitivities {
  std::string source;
  Vector boundaries;
  std::optional<double> k;
  std::optional<double> k_sd;
  Profiles profiles;
  // Perturbations that are not zero, and are no reaction that a covariance could match.
  std::vector<std::string> passed_over;
};

// The covariance of one reaction, by rows, with another, by columns. It is not all zero.
struct TapeBlock {
  struct Segment {
    Index row = 0;
    Index first_column = 0;
    Vector values;
  };

  int mt = 0;
  int mat2 = 0;
  int mt2 = 0;
  std::vector<Segment> runs;

  double sum() const;
  Matrix dense(Index groups) const;
};

// One material of an ERRORR tape.
struct TapeMaterial {
  // The file and the line.
  std::string source;
  Nuclide nuclide;
  int mat = 0;
  Vector boundaries;
  // By MT: cross sections, nu-bar or the spectrum.
  std::map<int, Vector> group_values;
  std::vector<TapeBlock> blocks;
  // A tape does not say. Nothing, unless the user did.
  std::optional<bool> is_absolute;

  Index groups() const { return boundaries.size() - 1; }
};

}  // namespace abic::nuclear
