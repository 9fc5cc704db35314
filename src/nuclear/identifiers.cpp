#include "abic/nuclear/identifiers.h"

#include <array>

namespace abic::nuclear {
namespace {

// For each element from hydrogen, the mass number that has the MAT 100 Z + 25. It is the lightest
// stable one, where there is any.
constexpr std::array FIRST_MASSES = {
    1,   3,   6,   9,   10,  12,  14,  16,  19,  20,  23,  24,  27,  28,  31,  32,  35,
    36,  39,  40,  45,  46,  50,  50,  55,  54,  59,  58,  63,  64,  69,  70,  75,  74,
    79,  78,  85,  84,  89,  90,  93,  92,  99,  96,  103, 102, 107, 106, 113, 112, 121,
    120, 127, 124, 133, 130, 138, 136, 141, 142, 139, 144, 151, 152, 159, 156, 165, 162,
    169, 168, 175, 174, 180, 180, 185, 184, 191, 190, 197, 196, 203, 204, 209, 206, 203,
    211, 212, 223, 225, 227, 229, 234, 230, 235, 235, 240, 240, 240};

}  // namespace

std::optional<Nuclide> nuclide_of_mat(int mat) {
  const int z = mat / 100, place = mat % 100;
  if (z < 1 || z > std::ssize(FIRST_MASSES)) return std::nullopt;
  if (place == 0) return Nuclide{1000 * z, 0};
  // Isotopes are three apart, with their isomers between. The place 25 is the ninth such step.
  return Nuclide{1000 * z + FIRST_MASSES[z - 1] + (place + 2) / 3 - 9, (place + 2) % 3};
}

std::optional<int> mat_of(const Nuclide& nuclide) {
  const int first = 100 * (nuclide.zaid / 1000);
  for (int mat = first; mat < first + 100; ++mat) {
    if (nuclide_of_mat(mat) == nuclide) return mat;
  }
  return std::nullopt;
}

int isomer_of(int zaid, int mat) {
  constexpr int EINSTEINIUM = 99;
  constexpr int ES_254M = 9915;
  const int z = zaid / 1000;
  if (z >= EINSTEINIUM) return mat == ES_254M && zaid == 99254 ? 1 : 0;
  if (mat / 100 != z || zaid % 1000 == 0 || mat % 100 == 0) return 0;
  return (mat % 100 + 2) % 3;
}

// SCALE puts a digit before the zaid for an isomer (1095242), but also for a nuclide that is bound
// in a moderator (3006000). Those are no heavier than zirconium, uranium and plutonium apart, and
// Co-58 is the one lighter isomer in its libraries.
int isomer_in_zaid(int zaid) {
  const int z = zaid / 1000 % 1000;
  const bool is_isomer = (z > 40 && z != 92 && z != 94) || zaid % 1'000'000 == 27058;
  return is_isomer ? zaid / 1'000'000 : 0;
}

}  // namespace abic::nuclear
