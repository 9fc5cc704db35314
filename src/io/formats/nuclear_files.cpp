#include "abic/io/formats/nuclear_files.h"

#include <algorithm>
#include <array>

#include "abic/core/error.h"
#include "abic/core/limits.h"
#include "abic/core/text.h"
#include "abic/io/base/text_file.h"

namespace abic::io {
namespace {

constexpr std::array FORMATS = {&SDF, &ERRORR, &SERPENT};

void refuse_unread_formats(const std::string& start, const std::string& file) {
  if (start.starts_with("\x89hdf")) {
    throw InputError::at(file, "is an HDF5 file; give SCALE's sensitivities as a text .sdf file");
  }
  if (start.starts_with("\x1f\x8b") || start.starts_with("pk\3\4")) {
    throw InputError::at(file, "is compressed, or a workbook; unpack it, or save it as CSV");
  }
  if (start.starts_with("\xff\xfe") || start.starts_with("\xfe\xff")) {
    throw InputError::at(file, "is UTF-16 text; save it as UTF-8");
  }
  // COVERX opens with its name, after a Fortran record length or, as text, the record's label.
  const std::size_t name = start.find("coverx");
  const bool is_binary = start.substr(0, 4).find('\0') != std::string::npos;
  if (is_binary || name == 0 || (name < 16 && trimmed(start).starts_with("0v"))) {
    throw InputError::at(
        file,
        "is {} COVERX library, which abic does not read; give covariances as NJOY ERRORR "
        "tapes in text form",
        name < 64 ? "a SCALE" : "a binary file, such as a SCALE");
  }
}

}  // namespace

const NuclearFormat* format_of(std::string_view text, const std::string& file) {
  std::string start = lower_case(text.substr(0, 4096));
  const bool has_bare_returns = start.find('\n') == start.npos && start.find('\r') != start.npos;
  if (has_bare_returns) std::ranges::replace(start, '\r', '\n');
  for (const NuclearFormat* format : FORMATS) {
    if (!format->recognises(start)) continue;
    if (!has_bare_returns) return format;
    throw InputError::at(file, "its lines end in CR alone; save it with LF or CRLF line ends");
  }
  refuse_unread_formats(start, file);
  return nullptr;
}

nuclear::Sensitivities read_sensitivities(const std::filesystem::path& path,
                                          const std::string& response) {
  const std::string file = path.string();
  const std::string text = read_text_file(path, limits::DATA_FILE_BYTES);
  const NuclearFormat* format = format_of(text, file);
  if (format == nullptr || format->parse_sensitivities == nullptr) {
    throw InputError::at(file_line(file, 1),
                         "does not begin as a SCALE .sdf or Serpent sensitivity file does{}",
                         format == nullptr ? "" : "; it is a covariance tape");
  }
  return format->parse_sensitivities(text, file, response);
}

std::vector<nuclear::CovarianceSet> read_covariances(const std::filesystem::path& path) {
  const std::string file = path.string();
  const std::string text = read_text_file(path, limits::DATA_FILE_BYTES);
  const NuclearFormat* format = format_of(text, file);
  if (format == nullptr || format->parse_covariances == nullptr) {
    throw InputError::at(file_line(file, 1), "does not begin as an NJOY ERRORR tape does{}",
                         format == nullptr ? "" : "; it is a sensitivity file");
  }
  return format->parse_covariances(text, file);
}

}  // namespace abic::io
