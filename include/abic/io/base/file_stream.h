#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <span>
#include <string>

struct gzFile_s;

namespace abic::io {

// The bytes of a file from first to last, unpacked if it is under gzip.
class FileStream {
 public:
  explicit FileStream(const std::filesystem::path& path);

  bool is_packed() const;
  // Fills `bytes` unless the file ends first, and returns how many it got. Throws InputError if the
  // archive is damaged or cut short, which may show only at its end.
  std::size_t read(std::span<char> bytes);

 private:
  std::string name_;
  std::unique_ptr<gzFile_s, int (*)(gzFile_s*)> file_;
};

}  // namespace abic::io
