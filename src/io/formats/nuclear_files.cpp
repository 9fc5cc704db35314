#include "abic/io/formats/nuclear_files.h"

#include <algorithm>
#include <array>
#include <set>

#include "abic/core/error.h"
#include "abic/core/limits.h"
#include "abic/core/text.h"
#include "abic/io/base/file_list.h"
#include "abic/io/base/file_stream.h"
#include "abic/io/base/hdf5.h"
#include "abic/io/base/text_file.h"

namespace abic::io {
namespace {

constexpr std::array FORMATS = {&COVERX_BINARY, &SDF,          &ERRORR,
                                &SERPENT,       &COVERX_CARDS, &COVERX_DENSE};

// In lower case.
std::string start_of(const std::filesystem::path& path) {
  std::string start(4096, '\0');
  start.resize(FileStream(path).read(start));
  if (start.starts_with("\xEF\xBB\xBF")) start.erase(0, 3);
  return lower_case(start);
}

const NuclearFormat* known_format_of(std::string start, const std::string& file) {
  const bool has_bare_returns = start.find('\n') == start.npos && start.find('\0') == start.npos &&
                                start.find('\r') != start.npos;
  if (has_bare_returns) std::ranges::replace(start, '\r', '\n');
  for (const NuclearFormat* format : FORMATS) {
    if (!format->recognises(start)) continue;
    if (!has_bare_returns) return format;
    throw InputError::at(file, "its lines end in CR alone; save it with LF or CRLF line ends");
  }
  return nullptr;
}

void refuse_unread_formats(const std::string& start, const std::string& file) {
  if (start.starts_with("\x89hdf")) {
    throw InputError::at(file, "is an HDF5 file under gzip; unpack it");
  }
  if (start.starts_with("\x1f\x8b") || start.starts_with("pk\3\4")) {
    throw InputError::at(file, "is compressed, or a workbook; unpack it, or save it as CSV");
  }
  if (start.starts_with("\xff\xfe") || start.starts_with("\xfe\xff")) {
    throw InputError::at(file, "is UTF-16 text; save it as UTF-8");
  }
  if (start.substr(0, 4).find('\0') != std::string::npos) {
    throw InputError::at(
        file,
        "is a binary file, but no COVERX library; NJOY's tapes must be text, which "
        "positive unit numbers give");
  }
  for (const char* sign :
       {"code name & version = mcnp", "1mcnp ", "nuclear data keff sensitivity coefficients"}) {
    if (start.find(sign) == std::string::npos) continue;
    throw InputError::at(file,
                         "is MCNP's printed output, which abic does not read; put "
                         "KSENTAL=TSUNAMI-B on the KOPTS card, and give the file that MCNP then "
                         "writes in SCALE's .sdf format");
  }
}

}  // namespace

const NuclearFormat* format_of(const std::filesystem::path& path) {
  require_readable(path);
  if (Hdf5File::is_hdf5(path)) {
    return Hdf5File::open(path).text_attribute("file_type") == "SDF_ARCHIVE" ? &SDF_HDF5 : nullptr;
  }
  const std::string start = start_of(path);
  const NuclearFormat* format = known_format_of(start, path.string());
  if (format == nullptr) refuse_unread_formats(start, path.string());
  return format;
}

bool has_content(const std::filesystem::path& path, NuclearContent content) {
  require_readable(path);
  if (Hdf5File::is_hdf5(path)) return content == NuclearContent::sensitivities && format_of(path);
  const NuclearFormat* format = known_format_of(start_of(path), path.string());
  return format != nullptr && format->has_covariances() == (content == NuclearContent::covariances);
}

std::vector<std::filesystem::path> nuclear_files_named(const std::filesystem::path& path,
                                                       NuclearContent content,
                                                       std::vector<std::string>& notes) {
  if (!is_folder_or_wildcard(path)) return {path};
  std::vector<std::filesystem::path> files;
  std::set<std::string> names_as_hdf5;
  std::vector<std::string> others;
  for (const std::filesystem::path& file : files_named(path)) {
    // SCALE writes case.sdf and case.sdf.h5 with the same numbers.
    if (!names_as_hdf5.contains(file.string()) && has_content(file, content)) {
      files.push_back(file);
      names_as_hdf5.insert(file.string() + ".h5");
    } else {
      others.push_back(file.filename().string());
    }
  }
  const char* const what = content == NuclearContent::covariances ? "covariances" : "sensitivities";
  if (files.empty()) {
    throw InputError::at(path.string(), "has no file of {}, only {}", what, some_of(others, 5));
  }
  if (!others.empty()) {
    notes.push_back(fmt::format("{}: these files add no {}, and are left out: {}", path.string(),
                                what, some_of(others, 5)));
  }
  return files;
}

nuclear::Sensitivities read_sensitivities(const std::filesystem::path& path,
                                          const std::string& response) {
  const NuclearFormat* format = format_of(path);
  if (format == nullptr || format->has_covariances()) {
    throw InputError::at(file_line(path.string(), 1),
                         "does not begin as a SCALE .sdf or Serpent sensitivity file does{}",
                         format == nullptr ? "" : "; it is a covariance tape or library");
  }
  if (format->read_archive != nullptr) return format->read_archive(path);
  return format->parse_sensitivities(read_text_file(path, limits::DATA_FILE_BYTES), path.string(),
                                     response);
}

std::vector<nuclear::CovarianceSet> read_covariances(const std::filesystem::path& path,
                                                     const nuclear::BlockFilter& keeps) {
  const NuclearFormat* format = format_of(path);
  if (format == nullptr || !format->has_covariances()) {
    throw InputError::at(file_line(path.string(), 1),
                         "does not begin as an NJOY ERRORR tape or a COVERX library does{}",
                         format == nullptr ? "" : "; it is a sensitivity file");
  }
  if (format->read_library == nullptr) {
    return format->parse_covariances(read_text_file(path, limits::DATA_FILE_BYTES), path.string());
  }
  std::vector<nuclear::CovarianceSet> sets;
  sets.push_back(format->read_library(path, keeps));
  return sets;
}

}  // namespace abic::io
