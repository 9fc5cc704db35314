#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "abic/io/base/hdf5.h"
#include "abic/io/store/checksum.h"

namespace abic::io {

// One dataset of kept samples. A block's records hold these one after the other, each as its rows
// of the dataset.
struct RecordField {
  std::string path;
  // The dataset is N by this; with nothing, it is a list of N.
  std::optional<Index> columns;

  Shape shape_for(Index samples) const {
    return columns ? Shape{samples, *columns} : Shape{samples};
  }
};

// How far a log has come: its whole blocks, and their checksum.
struct LogMark {
  Index samples = 0;
  std::int64_t checksum = 0;
};

// The append-only side file in which kept samples wait until the run is finished.
class SampleLog {
 public:
  // It touches no file until one of start(), resume() and restore() is called.
  SampleLog(std::filesystem::path path, std::vector<RecordField> fields, Index block_size);
  ~SampleLog();
  SampleLog(const SampleLog&) = delete;
  SampleLog& operator=(const SampleLog&) = delete;

  // Whether the file is a log by its header, or is one that was killed before it got that.
  static bool is_log(const std::filesystem::path& path);
  // A log of format 1 has none, and goes on without.
  bool has_header() const { return header_numbers_ > 0; }

  void start();
  // Goes on from a checkpoint's samples, and later writes over any that follow them. Throws
  // InputError if the file no longer holds them.
  void resume(const LogMark& mark);
  // Starts from the samples of a finished run's file. Throws InputError if they have changed.
  void restore(const Hdf5Group& results, const LogMark& mark);

  void append(std::span<const double> block);
  const LogMark& mark() const { return mark_; }
  // Makes sure that all is on disk.
  void commit();
  // The log is then left with only what was committed, which a checkpoint may need.
  void move_to(const Hdf5Group& results);

 private:
  // Empty if the file ends too soon. It lasts until the next read.
  std::span<const double> read_samples(Index first, Index count);
  void write_pending(std::size_t numbers);
  void release_samples_before(Index sample) const;
  void count(std::span<const double> block);
  Index numbers_before(Index sample) const { return header_numbers_ + sample * record_size_; }
  void require(bool succeeded) const;

  std::filesystem::path path_;
  std::vector<RecordField> fields_;
  Index block_size_;
  Index record_size_ = 0;
  int descriptor_ = -1;
  // The length of the header, as a count of doubles.
  Index header_numbers_ = 0;
  Index committed_samples_ = 0;
  LogMark mark_;
  // With the last partial block.
  LogMark end_;
  // The last numbers appended, which wait to be written in one large piece.
  std::vector<double> pending_;
  std::vector<double> last_read_;
};

}  // namespace abic::io
