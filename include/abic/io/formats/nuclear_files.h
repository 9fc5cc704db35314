// The registry of formats for sensitivities and covariances. A damaged file throws InputError with
// its line. Time and memory are linear in the length of the text.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "abic/nuclear/covariances.h"
#include "abic/nuclear/sensitivities.h"

namespace abic::io {

// A format has one of the two parsers. Their `file` is the name for messages.
struct NuclearFormat {
  std::string_view name;
  // Whether a file with this beginning, in lower case, is of the format.
  bool (*recognises)(std::string_view start) = nullptr;
  // `response` chooses among the file's responses, if it has several. Empty text asks for k-eff or,
  // where there is none, the first.
  nuclear::Sensitivities (*parse_sensitivities)(std::string_view text, const std::string& file,
                                                const std::string& response) = nullptr;
  std::vector<nuclear::CovarianceSet> (*parse_covariances)(std::string_view text,
                                                           const std::string& file) = nullptr;
};

// Each is defined in the source file of its name, and listed in nuclear_files.cpp.
extern const NuclearFormat SDF, SERPENT, ERRORR;

// The format of a file's text, or null. It refuses, by name, formats that abic knows and does not
// read.
const NuclearFormat* format_of(std::string_view text, const std::string& file);

nuclear::Sensitivities read_sensitivities(const std::filesystem::path& path,
                                          const std::string& response);
std::vector<nuclear::CovarianceSet> read_covariances(const std::filesystem::path& path);

}  // namespace abic::io
