// The numbers by which ENDF and SCALE know a nuclide.
#pragma once

#include <optional>

#include "abic/nuclear/reaction.h"

namespace abic::nuclear {

// The nuclide of an ENDF-6 material number, up to californium.
std::optional<Nuclide> nuclide_of_mat(int mat);

// The isomeric state in one of SCALE's identifiers, such as 1 in 1095242.
int isomer_in_zaid(int zaid);

}  // namespace abic::nuclear
