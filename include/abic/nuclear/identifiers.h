// The numbers by which ENDF and SCALE know a nuclide.
#pragma once

#include <optional>

#include "abic/nuclear/reaction.h"

namespace abic::nuclear {

// The nuclide of an ENDF-6 material number, up to californium.
std::optional<Nuclide> nuclide_of_mat(int mat);
// The nuclide's material number, if the rule of ENDF-6 gives it one.
std::optional<int> mat_of(const Nuclide& nuclide);
// The isomeric state that a MAT stands for, or 0 if it does not follow ENDF-6.
int isomer_of(int zaid, int mat);

// The isomeric state in one of SCALE's identifiers, such as 1 in 1095242.
int isomer_in_zaid(int zaid);

}  // namespace abic::nuclear
