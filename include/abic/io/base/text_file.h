#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace abic::io {

// Throws InputError, with the cause, unless this is a file that we may read.
void require_readable(const std::filesystem::path& path);

// The file's bytes, unpacked if it is under gzip, less a UTF-8 byte-order mark. Refuses more than
// `byte_limit` of them.
std::string read_text_file(const std::filesystem::path& path, std::int64_t byte_limit);

// The text of a table, which must be UTF-8.
std::string read_table_text(const std::filesystem::path& path);

// The position of the first byte that is no part of a UTF-8 character, or is NUL.
std::optional<std::size_t> first_invalid_byte(std::string_view text);
// With "?" for each such byte. A path may be in any encoding, but a result's text is UTF-8.
std::string utf8_text(std::string text);
// Throws InputError, with the line, unless the text of this file is UTF-8.
void require_utf8(std::string_view text, const std::string& file);

}  // namespace abic::io
