#include "abic/io/base/file_stream.h"

#include <zlib.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "abic/core/error.h"
#include "abic/core/interruption.h"
#include "abic/io/base/text_file.h"

namespace abic::io {

FileStream::FileStream(const std::filesystem::path& path)
    : name_(path.string()), file_(nullptr, gzclose) {
  require_readable(path);
  file_.reset(gzopen(path.c_str(), "rbe"));
  if (!file_) throw InputError::at(name_, "cannot be read: {}", std::strerror(errno));
  gzbuffer(file_.get(), 1 << 16);
}

bool FileStream::is_packed() const {
  return gzdirect(file_.get()) == 0;
}

std::size_t FileStream::read(std::span<char> bytes) {
  // Little enough to unpack that a request to stop is soon seen.
  constexpr std::size_t PIECE = 16 << 20;
  std::size_t count = 0;
  while (count < bytes.size()) {
    throw_if_stopped();
    const auto wanted = static_cast<unsigned>(std::min(PIECE, bytes.size() - count));
    const int got = gzread(file_.get(), bytes.data() + count, wanted);
    int status = Z_OK;
    gzerror(file_.get(), &status);
    if (status == Z_ERRNO) throw InputError::at(name_, "cannot be read: {}", std::strerror(errno));
    if (status != Z_OK) {
      throw InputError::at(name_, "is a gzip archive that is {}; fetch or pack it again",
                           status == Z_BUF_ERROR ? "cut short" : "damaged");
    }
    if (got == 0) break;
    count += got;
  }
  return count;
}

}  // namespace abic::io
