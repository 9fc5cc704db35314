#include "abic/io/formats/nuclear_files.h"

#include "abic/core/limits.h"
#include "abic/core/text.h"
#include "abic/io/base/text_file.h"
#include "io/formats/nuclear_text.h"

namespace abic::io {
namespace {

bool holds(const std::string& text, std::string_view part) {
  return text.find(part) != std::string::npos;
}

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

NuclearFormat format_of(std::string_view text, const std::string& file) {
  const std::string start = lower_case(text.substr(0, 4096));
  TextCursor lines(start, file);
  for (int line = 1; line <= 4; ++line) {
    const std::string card(lines.line());
    if ((line == 2 && holds(card, "neutron groups")) ||
        (line == 3 && holds(card, "sensitivity profiles"))) {
      return NuclearFormat::sdf;
    }
    if (card.size() >= 75 && card.substr(70, 5) == " 1451" &&
        whole_number(trimmed(card.substr(66, 4))) && fortran_real(trimmed(card.substr(0, 11)))) {
      return NuclearFormat::errorr;
    }
  }
  if (holds(start, "sens_n_mat") || holds(start, "sens_n_zai") || holds(start, "adj_pert_")) {
    return NuclearFormat::serpent;
  }
  refuse_unread_formats(start, file);
  return NuclearFormat::other;
}

nuclear::Sensitivities read_sensitivities(const std::filesystem::path& path) {
  const std::string file = path.string();
  const std::string text = read_text_file(path, limits::DATA_FILE_BYTES);
  const NuclearFormat format = format_of(text, file);
  if (format == NuclearFormat::sdf) return parse_sdf(text, file);
  if (format == NuclearFormat::serpent) return parse_serpent(text, file);
  throw InputError("{}:1: does not begin as a SCALE .sdf or Serpent sensitivity file does{}", file,
                   format == NuclearFormat::errorr ? "; it is a covariance tape" : "");
}

std::vector<nuclear::TapeMaterial> read_tape(const std::filesystem::path& path) {
  const std::string file = path.string();
  const std::string text = read_text_file(path, limits::DATA_FILE_BYTES);
  const NuclearFormat format = format_of(text, file);
  if (format == NuclearFormat::errorr) return parse_errorr(text, file);
  throw InputError("{}:1: does not begin as an NJOY ERRORR tape does{}", file,
                   format == NuclearFormat::other ? "" : "; it is a sensitivity file");
}

}  // namespace abic::io
