// Writes covariances as an ERRORR tape, which errorr.cpp reads back.
#pragma once

#include <ostream>
#include <string_view>

#include "abic/nuclear/adjusted_covariance.h"

namespace abic::io {

// NJOY's tapes do not say whether they are relative. One with this label is.
inline constexpr std::string_view EXPORTED_LABEL = "Relative covariances, adjusted by abic";

// The size of a tape in which no block is zero.
double errorr_bytes(Index reactions, Index groups);

// Throws InputError for a nuclide that no material number can stand for.
void write_errorr(std::ostream& tape, const nuclear::GroupCovariance& covariance);

}  // namespace abic::io
