#include "abic/io/base/text_file.h"

#include <unistd.h>

#include <algorithm>
#include <boost/locale/utf.hpp>
#include <cerrno>
#include <cstring>

#include "abic/core/error.h"
#include "abic/core/limits.h"
#include "abic/core/memory.h"
#include "abic/io/base/file_stream.h"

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
  FileStream file(path);
  const auto size = static_cast<std::int64_t>(std::filesystem::file_size(path));
  if (size > byte_limit) {
    throw InputError::at(path.string(),
                         "has {} bytes, above the limit of {} MiB for this kind of file", size,
                         byte_limit >> 20);
  }
  std::string text;
  std::size_t count = 0;
  // Text packs about fourfold. There is room for one byte too many, so that the end shows.
  for (std::int64_t room = file.is_packed() ? 6 * size : size; count == text.size(); room *= 2) {
    if (std::ssize(text) > byte_limit) {
      throw InputError::at(path.string(),
                           "unpacks to more than the limit of {} MiB for this kind of file",
                           byte_limit >> 20);
    }
    room = std::min(room, byte_limit) + 1;
    require_memory(static_cast<double>(room), "reading " + path.string());
    text.resize(room);
    count += file.read(std::span(text).subspan(count));
  }
  text.resize(count);
  if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  return text;
}

std::string read_table_text(const std::filesystem::path& path) {
  std::string text = read_text_file(path, limits::DATA_FILE_BYTES);
  require_utf8(text, path.string());
  return text;
}

std::optional<std::size_t> first_invalid_byte(std::string_view text) {
  namespace utf = boost::locale::utf;
  for (auto next = text.begin(); next != text.end();) {
    const std::size_t position = next - text.begin();
    const utf::code_point letter = utf::utf_traits<char>::decode(next, text.end());
    if (letter == utf::illegal || letter == utf::incomplete || letter == 0) return position;
  }
  return std::nullopt;
}

std::string utf8_text(std::string text) {
  while (const auto position = first_invalid_byte(text)) text[*position] = '?';
  return text;
}

void require_utf8(std::string_view text, const std::string& file) {
  const std::optional<std::size_t> position = first_invalid_byte(text);
  if (!position) return;
  const char line_end = text.find('\n') == std::string_view::npos ? '\r' : '\n';
  const auto line = 1 + std::ranges::count(text.substr(0, *position), line_end);
  throw InputError::at(
      file_line(file, line),
      "is not UTF-8 text, since it has the byte 0x{:02X}; save it as plain text or "
      "CSV in the encoding UTF-8",
      static_cast<unsigned char>(text[*position]));
}

}  // namespace abic::io
