// The files from which a result was made, with checksums that sha256sum verifies.
#pragma once

#include <cstdint>
#include <filesystem>
#include <utility>
#include <vector>

#include "abic/covariance/provenance.h"

namespace abic::io {

// Enough to tell, without reading a file, that it has been rewritten or removed.
using FileStamp = std::pair<std::uintmax_t, std::filesystem::file_time_type>;
FileStamp stamp_of(const std::filesystem::path& path);

// Notes the files as they are now, and reads them only if their checksums are asked for.
class InputFiles {
 public:
  InputFiles() = default;
  explicit InputFiles(const std::vector<std::filesystem::path>& paths);

  // Each file once, by its absolute path. A pipe, or a file that has changed, has no checksum.
  std::vector<covariance::InputFile> with_checksums() const;

 private:
  std::vector<std::pair<std::filesystem::path, FileStamp>> files_;
};

}  // namespace abic::io
