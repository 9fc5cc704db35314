// The registry of formats for sensitivities and covariances. A damaged file throws InputError with
// its line or its byte. Time and memory are linear in the length of the file.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "abic/nuclear/covariances.h"
#include "abic/nuclear/sensitivities.h"

namespace abic::io {

// A format has one of the four readers. A parser's `file` is the name for messages.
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
  // These two read files that are not text, or that need not fit in memory.
  nuclear::Sensitivities (*read_archive)(const std::filesystem::path& path) = nullptr;
  nuclear::CovarianceSet (*read_library)(const std::filesystem::path& path,
                                         const nuclear::BlockFilter& keeps) = nullptr;

  bool has_covariances() const { return parse_covariances != nullptr || read_library != nullptr; }
};

// Each is defined in the source file of its name, and listed in nuclear_files.cpp.
extern const NuclearFormat SDF, SDF_HDF5, SERPENT, ERRORR, COVERX_BINARY, COVERX_CARDS,
    COVERX_DENSE;

// The format of a file, or null. It refuses, by name, formats that abic knows and does not read.
const NuclearFormat* format_of(const std::filesystem::path& path);

enum class NuclearContent { sensitivities, covariances };

// Throws InputError if the file cannot be read.
bool has_content(const std::filesystem::path& path, NuclearContent content);

// The files that a path stands for. Those of a folder or a wildcard that have another content are
// left out, with a note.
std::vector<std::filesystem::path> nuclear_files_named(const std::filesystem::path& path,
                                                       NuclearContent content,
                                                       std::vector<std::string>& notes);

nuclear::Sensitivities read_sensitivities(const std::filesystem::path& path,
                                          const std::string& response);
// `keeps` sees the blocks of a library. A tape is kept whole.
std::vector<nuclear::CovarianceSet> read_covariances(const std::filesystem::path& path,
                                                     const nuclear::BlockFilter& keeps);

}  // namespace abic::io
