// The numbers of a COVERX library, record by record, from a file that need not fit in memory.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "abic/core/matrix.h"
#include "abic/io/base/file_stream.h"

namespace abic::io {

// The format's own numbers for them.
enum class CoverxRecord {
  file_control = 1,
  description = 2,
  boundaries = 3,
  reactions = 5,
  group_values = 6,
  matrix_control = 7,
  band_control = 8,
  matrix = 9
};

// Each call takes one whole record, and throws InputError if it is not as expected.
class CoverxRecords {
 public:
  virtual ~CoverxRecords() = default;

  virtual std::vector<int> integers(CoverxRecord record, Index count) = 0;
  // They may be NaN or infinite.
  virtual Vector reals(CoverxRecord record, Index count) = 0;
  virtual void skip_description(int words) = 0;
  virtual bool at_end() = 0;
  // The file, with the line or the byte that was reached.
  virtual std::string place() const = 0;
};

// Fortran's unformatted records, in either byte order. It starts after the file's identification.
class BinaryCoverx : public CoverxRecords {
 public:
  static bool recognises(std::string_view start);
  explicit BinaryCoverx(const std::filesystem::path& path);

  std::vector<int> integers(CoverxRecord record, Index count) override;
  Vector reals(CoverxRecord record, Index count) override;
  void skip_description(int words) override;
  bool at_end() override;
  std::string place() const override;

 private:
  void read_bytes(std::span<char> bytes);
  Index read_length();
  void read_content(Index length);
  void read_record(CoverxRecord record, Index count);

  FileStream file_;
  std::string name_;
  bool is_swapped_ = false;
  Index position_ = 0, record_start_ = 0;
  std::vector<char> content_;
};

// Cards, on which each record has its label, or the dense text, which has none. It starts after the
// identification or the title.
class TextCoverx : public CoverxRecords {
 public:
  TextCoverx(const std::filesystem::path& path, bool has_labels);

  std::vector<int> integers(CoverxRecord record, Index count) override;
  Vector reals(CoverxRecord record, Index count) override;
  void skip_description(int words) override;
  bool at_end() override { return next_word().empty(); }
  std::string place() const override;

  // It stays the next until it is taken, and is empty at the end.
  std::string_view next_word();

 private:
  void skip_to_label(CoverxRecord record);
  void take_label(CoverxRecord record);
  [[noreturn]] void refuse(std::string_view wanted, CoverxRecord record);

  FileStream file_;
  std::string name_;
  bool has_labels_;
  // The part from `next_` to `end_` is read and not yet taken.
  std::string buffer_;
  std::size_t next_ = 0, end_ = 0;
  bool has_read_all_ = false;
  Index line_ = 1;
};

}  // namespace abic::io
