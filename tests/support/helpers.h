#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <string>

#include "abic/core/batch.h"
#include "abic/core/error.h"
#include "abic/core/random.h"

namespace abic {

// The message of the InputError that `work` throws.
template <class Work>
std::string refusal_of(Work work) {
  try {
    work();
  } catch (const InputError& error) {
    return error.what();
  }
  return "(not refused)";
}

inline Matrix normal_matrix(Index rows, Index columns, std::uint64_t seed) {
  return RandomStream{seed}.normal_batch(0, batch_width(columns), rows).leftCols(columns);
}

// A folder that lasts as long as this object.
class ScratchFolder {
 public:
  ScratchFolder() {
    std::string pattern = std::filesystem::temp_directory_path() / "abic-test-XXXXXX";
    path_ = mkdtemp(pattern.data());
  }
  ~ScratchFolder() { std::filesystem::remove_all(path_); }

  std::filesystem::path operator/(const std::string& name) const { return path_ / name; }
  std::filesystem::path write(const std::string& name, const std::string& text) const {
    std::ofstream(path_ / name, std::ios::binary) << text;
    return path_ / name;
  }

 private:
  std::filesystem::path path_;
};

// Runs a test once for each vector width that this CPU has.
class AtEachWidth : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override { limit_vector_target(GetParam()); }
  void TearDown() override { limit_vector_target(available_vector_targets().front()); }
};

}  // namespace abic
