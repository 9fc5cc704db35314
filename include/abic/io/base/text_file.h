#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

namespace abic::io {

// Throws InputError, with the cause, unless this is a file that we may read.
void require_readable(const std::filesystem::path& path);

// The file's bytes, less a UTF-8 byte-order mark. Refuses a file above `byte_limit` unread.
std::string read_text_file(const std::filesystem::path& path, std::int64_t byte_limit);

}  // namespace abic::io
