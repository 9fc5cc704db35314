#include "abic/io/store/checksum.h"

#include <xxhash.h>

namespace abic::io {

std::int64_t checksum_of(std::string_view text) {
  return static_cast<std::int64_t>(XXH3_64bits(text.data(), text.size()));
}

std::int64_t checksum_of(std::span<const double> values, std::int64_t earlier) {
  return static_cast<std::int64_t>(
      XXH3_64bits_withSeed(values.data(), values.size_bytes(), earlier));
}

}  // namespace abic::io
