// Sends a value from the root to all ranks. A struct takes part through cereal:
//   template <class Archive> void serialize(Archive& archive) { archive(member, other); }
#pragma once

#include <cereal/archives/binary.hpp>
#include <cereal/types/map.hpp>
#include <cereal/types/optional.hpp>
#include <cereal/types/string.hpp>
#include <cereal/types/utility.hpp>
#include <cereal/types/vector.hpp>
#include <sstream>

#include "abic/core/matrix.h"
#include "abic/runner/ranks.h"

namespace cereal {

template <class Archive, class Scalar, int ROWS, int COLUMNS, int OPTIONS>
void serialize(Archive& archive, Eigen::Matrix<Scalar, ROWS, COLUMNS, OPTIONS>& matrix) {
  abic::Index rows = matrix.rows(), columns = matrix.cols();
  archive(rows, columns);
  matrix.resize(rows, columns);
  archive(binary_data(matrix.data(), sizeof(Scalar) * matrix.size()));
}

}  // namespace cereal

namespace abic::runner {

template <class Value>
std::size_t serialised_size(Value& value) {
  struct Counter : std::streambuf {
    std::streamsize xsputn(const char* /*bytes*/, std::streamsize count) override {
      total += count;
      return count;
    }
    std::size_t total = 0;
  } counter;
  std::ostream stream(&counter);
  cereal::BinaryOutputArchive archive(stream);
  archive(value);
  return counter.total;
}

template <class Value>
void share(const Ranks& ranks, Value& value) {
  if (ranks.size() == 1) return;
  std::string bytes;
  ranks.on_root([&] {
    // A stream that grew by doubling would take up to three times the room.
    std::ostringstream stream(std::string(serialised_size(value), '\0'));
    cereal::BinaryOutputArchive archive(stream);
    archive(value);
    bytes = std::move(stream).str();
  });
  ranks.broadcast(bytes);
  ranks.together([&] {
    if (ranks.is_root()) return;
    std::istringstream stream(std::move(bytes));
    cereal::BinaryInputArchive archive(stream);
    archive(value);
  });
}

}  // namespace abic::runner
