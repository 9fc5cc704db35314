#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "abic/io/hdf5.h"

namespace abic {

// One dataset of kept samples. A block's records hold these one after the other, each as its rows
// of the dataset.
struct RecordField {
  std::string path;
  // The dataset is N by this; with nothing, it is a list of N.
  std::optional<Index> columns;
};

std::uint64_t checksum_of(std::span<const double> values, std::uint64_t earlier);

// The append-only side file in which kept samples wait until the run is finished.
class SampleLog {
 public:
  // It keeps what the file holds until rewind() or restore() says how much of that counts.
  SampleLog(std::filesystem::path path, std::vector<RecordField> fields, Index block_size);
  ~SampleLog();
  SampleLog(const SampleLog&) = delete;
  SampleLog& operator=(const SampleLog&) = delete;

  // Goes back to a checkpoint's samples. Throws InputError if the file no longer holds them.
  void rewind(Index samples, std::uint64_t checksum);
  // Starts from the first samples of a finished run's file.
  void restore(const Hdf5Group& results, Index samples);

  void append(std::span<const double> block);
  // Makes sure that all is on disk, and returns its checksum.
  std::uint64_t commit() const;
  void copy_to(const Hdf5Group& results) const;

 private:
  std::vector<double> read_samples(Index first, Index count) const;
  void require(bool succeeded) const;

  std::filesystem::path path_;
  std::vector<RecordField> fields_;
  Index block_size_;
  Index record_size_ = 0;
  int descriptor_;
  Index samples_ = 0;
  std::uint64_t checksum_ = 0;
};

}  // namespace abic
