#pragma once

// The checksums that checkpoints hold, as HDF5's signed integers.

#include <cstdint>
#include <span>
#include <string_view>

namespace abic::io {

std::int64_t checksum_of(std::string_view text);
// `earlier` is the checksum of what came before, or any other number to be covered.
std::int64_t checksum_of(std::span<const double> values, std::int64_t earlier);

}  // namespace abic::io
