#include "abic/io/base/text_file.h"

#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <fstream>

#include "abic/core/error.h"

namespace abic::io {

void require_readable(const std::filesystem::path& path) {
  if (access(path.c_str(), R_OK) != 0) {
    throw InputError::at(path.string(), "cannot be read: {}", std::strerror(errno));
  }
  if (!std::filesystem::is_regular_file(path)) {
    throw InputError::at(path.string(), "cannot be read: it is not a regular file");
  }
}

std::string read_text_file(const std::filesystem::path& path, std::int64_t byte_limit) {
  require_readable(path);
  const auto size = static_cast<std::int64_t>(std::filesystem::file_size(path));
  if (size > byte_limit) {
    throw InputError::at(path.string(),
                         "has {} bytes, above the limit of {} MiB for this kind of file", size,
                         byte_limit >> 20);
  }
  std::string text(size, '\0');
  if (!std::ifstream(path, std::ios::binary).read(text.data(), size)) {
    throw InputError::at(path.string(), "cannot be read: {}", std::strerror(errno));
  }
  if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  return text;
}

}  // namespace abic::io
