// SCALE's sensitivity data file: the layout of the Monte Carlo sequences, and the older one of the
// one-dimensional sequence.
#include <algorithm>
#include <cctype>

#include "abic/core/limits.h"
#include "abic/core/text.h"
#include "abic/io/formats/nuclear_files.h"
#include "io/formats/nuclear_text.h"

namespace abic::io {
namespace {

std::vector<std::string_view> words_of(std::string_view line) {
  // No line that is read by words has more.
  constexpr std::size_t MOST = 32;
  TextCursor cursor(line, "");
  std::vector<std::string_view> words;
  for (auto word = cursor.word(); !word.empty() && words.size() < MOST; word = cursor.word()) {
    words.push_back(word);
  }
  return words;
}

// SCALE puts a digit before the zaid for an isomer (1095242), but also for a nuclide that is bound
// in a moderator (3006000), and none of those is heavier than zirconium, uranium apart.
int isomer_of(std::string_view name, int zaid) {
  const std::string lower = lower_case(name);
  const std::size_t m = lower.rfind('m');
  if (m != std::string::npos && m > 0 && std::isdigit(static_cast<unsigned char>(lower[m - 1]))) {
    if (m + 1 == lower.size()) return 1;
    if (const auto state = whole_number(lower.substr(m + 1))) return *state;
  }
  const int z = zaid / 1000 % 1000;
  return z > 40 && z != 92 ? zaid / 1'000'000 : 0;
}

class SdfReader {
 public:
  SdfReader(std::string_view text, const std::string& file) : text_(text, file) {
    result_.source = file;
  }

  nuclear::Sensitivities read() && {
    text_.line();
    groups_ = count("the number of groups", limits::ENERGY_GROUPS);
    const int profiles = count("the number of profiles", std::numeric_limits<int>::max());
    read_k();
    read_boundaries();
    for (int i = 0; i < profiles; ++i) read_profile();
    if (result_.profiles.empty()) {
      throw InputError::at(result_.source,
                           "has profiles only for single mixtures or regions, and none for the "
                           "whole system (unit 0, region 0)");
    }
    return std::move(result_);
  }

 private:
  struct Heading {
    std::string_view line;
    nuclear::Reaction reaction;
    // Only the one-dimensional layout has one here.
    std::optional<int> zone;
  };

  int count(std::string_view what, std::int64_t most) {
    const std::string_view word = text_.word();
    const auto value = whole_number(word);
    if (!value || *value < 1) throw text_.unexpected(word, what);
    if (*value > most) {
      throw text_.error(word, fmt::format("{} is above {}, the limit", what, most));
    }
    text_.line();
    return *value;
  }

  double real(std::string_view what) {
    const std::string_view word = text_.word();
    if (const auto plain = parse_number(word)) return *plain;
    if (const auto value = fortran_real(word)) return *value;
    throw text_.unexpected(word, what);
  }

  void end_list(Index size) {
    if (const std::string_view extra = trimmed(text_.line()); !extra.empty()) {
      throw text_.unexpected(extra, fmt::format("the line to end after {} values", size));
    }
  }

  // The file lists them from the highest energy down.
  Vector group_values(Index size, std::string_view what) {
    Vector values(size);
    for (double& value : values.reverse()) value = real(what);
    end_list(size);
    return values;
  }

  std::string_view filled_line() {
    std::string_view line = text_.line();
    while (trimmed(line).empty() && !text_.at_end()) line = text_.line();
    return trimmed(line).empty() ? text_.rest() : line;
  }

  void read_k() {
    const std::string_view line = filled_line();
    const std::size_t sign = line.find("+/-");
    const auto first_real = [&](std::string_view part, std::string_view what) {
      const auto value = fortran_real(TextCursor(part, "").word());
      if (!value) throw text_.unexpected(line, what);
      return value;
    };
    result_.k = first_real(line.substr(0, sign), "k-eff");
    if (sign != line.npos) result_.k_sd = first_real(line.substr(sign + 3), "k-eff +/- its sd");
  }

  void read_boundaries() {
    const std::string_view line = filled_line();
    if (lower_case(line).find("energy boundaries") == std::string::npos) {
      throw text_.unexpected(line, "\"energy boundaries:\"");
    }
    Vector& energies = result_.boundaries = group_values(groups_ + 1, "an energy boundary");
    if (energies[0] < 0 ||
        (energies.tail(groups_).array() <= energies.head(groups_).array()).any()) {
      throw text_.error(line, "the energy boundaries must fall from the highest to the lowest");
    }
  }

  Heading read_heading() {
    const std::string_view line = filled_line();
    std::vector<std::string_view> words = words_of(line);
    Heading heading{line, {}, {}};
    if (words.size() >= 6 && !whole_number(words.back()) && fortran_real(words.back())) {
      heading.zone = whole_number(words[words.size() - 2]);
      if (heading.zone) words.resize(words.size() - 2);
    }
    const bool has_names = words.size() >= 3 && !fortran_real(words.front());
    const auto zaid = has_names ? whole_number(words[words.size() - 2]) : std::nullopt;
    const auto mt = has_names ? whole_number(words.back()) : std::nullopt;
    if (!zaid || !mt || *zaid <= 0) {
      throw text_.unexpected(line, "a profile's nuclide, reaction, zaid and MT");
    }
    heading.reaction = {{*zaid, isomer_of(words.front(), *zaid)}, *mt};
    return heading;
  }

  // A comment may touch the second number, so the columns count.
  bool read_whether_total() {
    constexpr std::size_t WIDTH = 7;
    const std::string_view line = filled_line();
    const auto words = words_of(line);
    auto unit = whole_number(trimmed(line.substr(0, WIDTH)));
    auto region = whole_number(trimmed(line.substr(std::min(WIDTH, line.size()), WIDTH)));
    if ((!unit || !region) && words.size() >= 2) {
      unit = whole_number(words[0]);
      region = whole_number(words[1]);
    }
    if (!unit || !region) throw text_.unexpected(line, "a profile's unit and region");
    return *unit == 0 && *region == 0;
  }

  // Of numbers that are not needed, only the form is checked. SCALE may write NaN for a deviation.
  void require_number(std::string_view word, std::string_view what) const {
    if (parse_number(word) || fortran_real(word) || lower_case(word).ends_with("nan")) return;
    throw text_.unexpected(word, what);
  }

  void skip_numbers(std::string_view line, std::size_t most) const {
    const auto words = words_of(line);
    for (std::size_t i = 0; i < std::min(most, words.size()); ++i) {
      require_number(words[i], "a number");
    }
  }

  void read_profile() {
    const Heading heading = read_heading();
    const bool is_total = heading.zone ? *heading.zone == 0 : read_whether_total();
    if (!heading.zone) skip_numbers(filled_line(), 2);
    const double sum = real("a profile's sum over groups");
    skip_numbers(text_.line(), 4);
    const Vector values = group_values(groups_, "a sensitivity");
    if (!heading.zone) {
      for (Index i = 0; i < groups_; ++i) {
        require_number(text_.word(), "the standard deviation of a sensitivity");
      }
      end_list(groups_);
    }
    if (!is_total) return;
    // Converters that do not compute the sum leave a zero, and some print only five digits.
    if (sum != 0 && std::abs(values.sum() - sum) > 2e-4 * values.lpNorm<1>() + 1e-10) {
      throw text_.error(heading.line,
                        fmt::format("this profile's groups sum to {:.6g}, but the file gives its "
                                    "sum as {:.6g}; it is damaged",
                                    values.sum(), sum));
    }
    const auto [entry, is_new] = result_.profiles.emplace(heading.reaction, values);
    if (!is_new) entry->second += values;
  }

  TextCursor text_;
  Index groups_ = 0;
  nuclear::Sensitivities result_;
};

}  // namespace

nuclear::Sensitivities parse_sdf(std::string_view text, const std::string& file) {
  return SdfReader(text, file).read();
}

}  // namespace abic::io
