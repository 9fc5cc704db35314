// Readers of SCALE and Serpent sensitivity files and NJOY ERRORR tapes. A damaged file throws
// InputError with its line. Time and memory are linear in the length of the text.
#pragma once

#include <filesystem>
#include <string_view>

#include "abic/nuclear/data.h"

namespace abic::io {

enum class NuclearFormat { sdf, serpent, errorr, other };

// By content. It refuses, by name, formats that abic knows and does not read.
NuclearFormat format_of(std::string_view text, const std::string& file);

// `file` is the name for messages.
nuclear::Sensitivities parse_sdf(std::string_view text, const std::string& file);
nuclear::Sensitivities parse_serpent(std::string_view text, const std::string& file);
std::vector<nuclear::TapeMaterial> parse_errorr(std::string_view text, const std::string& file);

// Of either format.
nuclear::Sensitivities read_sensitivities(const std::filesystem::path& path);
std::vector<nuclear::TapeMaterial> read_tape(const std::filesystem::path& path);

}  // namespace abic::io
