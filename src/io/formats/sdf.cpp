// SCALE's sensitivity data file: the layout of the Monte Carlo sequences, and the older one of the
// one-dimensional sequence.
#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <limits>
#include <map>

#include "abic/core/limits.h"
#include "abic/core/text.h"
#include "abic/io/formats/nuclear_files.h"
#include "abic/nuclear/identifiers.h"
#include "io/formats/nuclear_text.h"
#include "io/formats/sdf_profiles.h"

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

bool is_digit(char letter) {
  return std::isdigit(static_cast<unsigned char>(letter)) != 0;
}

// The state that a name such as "am-242m" or "am-242m2" gives, or 0.
int isomer_in_name(const std::string& name) {
  const std::size_t m = name.rfind('m');
  if (m == std::string::npos || m == 0 || !is_digit(name[m - 1])) return 0;
  return m + 1 == name.size() ? 1 : whole_number(name.substr(m + 1)).value_or(0);
}

nuclear::Nuclide nuclide_of(const std::string& name, int zaid) {
  const int named_isomer = isomer_in_name(name);
  if (named_isomer == 0) return {zaid, nuclear::isomer_in_zaid(zaid)};
  // Older libraries give an isomer a mass number that no nuclide has, as 95601 for am-242m.
  if (zaid % 1000 >= 300) {
    const std::size_t first = name.find_first_of("0123456789");
    const auto mass = whole_number(name.substr(first, name.rfind('m') - first));
    if (mass && *mass < 300) zaid += *mass - zaid % 1000;
  }
  return {zaid, named_isomer};
}

// A profile's MT, or nothing if it is of no cross section. Converters, such as that of the DICE
// database, give some profiles the number of another reaction, and then the name is right.
std::optional<int> reaction_of(const std::string& name, int mt) {
  static const std::map<std::string, int> named = {
      {"elastic", 2},  {"n,n'", 4},  {"inelastic", 4},  {"n,2n", 16},    {"n,3n", 17},
      {"fission", 18}, {"n,f", 18},  {"n,fission", 18}, {"n,4n", 37},    {"n,gamma", 102},
      {"n,p", 103},    {"n,d", 104}, {"n,t", 105},      {"n,he-3", 106}, {"n,alpha", 107}};
  static const std::map<int, int> of_mcnp = {
      {-6, 18}, {-7, 452}, {-1018, 1018}, {-1455, 1455}, {-1456, 1456}};
  if (of_mcnp.contains(mt)) return of_mcnp.at(mt);
  // A Legendre moment, as "elastic-p1", has a zaid and an MT that mean nothing.
  const std::size_t moment = name.rfind("-p");
  if (moment != std::string::npos && whole_number(name.substr(moment + 2))) return std::nullopt;
  if (std::ranges::none_of(named, [&](const auto& entry) { return entry.second == mt; })) return mt;
  if (named.contains(name)) return named.at(name);
  const bool is_other_channel = mt == nuclear::mt::FISSION && name.starts_with("n,");
  return is_other_channel ? std::nullopt : std::optional(mt);
}

bool is_sdf(std::string_view start) {
  TextCursor lines(start, "");
  lines.line();
  const std::string_view second = lines.line(), third = lines.line();
  return second.find("neutron groups") != second.npos ||
         third.find("sensitivity profiles") != third.npos;
}

class SdfReader {
 public:
  SdfReader(TextCursor& text, const std::string& file) : text_(text), profiles_(file) {}

  // From the line after the title.
  SdfProfiles read() && {
    groups_ = count("the number of groups", limits::ENERGY_GROUPS);
    const int profiles = count("the number of profiles", std::numeric_limits<int>::max());
    read_k();
    read_boundaries();
    for (int i = 0; i < profiles; ++i) read_profile();
    return std::move(profiles_);
  }

 private:
  struct Heading {
    std::string_view line;
    nuclear::Nuclide nuclide;
    std::string reaction_name;
    std::optional<int> mt;
    // Only the one-dimensional layout has a zone on this line.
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

  // The file lists group values from the highest energy down.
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
    profiles_.file().value = first_real(line.substr(0, sign), "k-eff");
    if (sign != line.npos)
      profiles_.file().value_sd = first_real(line.substr(sign + 3), "k-eff +/- its sd");
  }

  void read_boundaries() {
    const std::string_view line = filled_line();
    if (lower_case(line).find("energy boundaries") == std::string::npos) {
      throw text_.unexpected(line, "\"energy boundaries:\"");
    }
    const Vector energies = group_values(groups_ + 1, "an energy boundary");
    text_.at_line_of(line, [&] { profiles_.set_boundaries(energies); });
  }

  Heading read_heading() {
    const std::string_view line = filled_line();
    std::vector<std::string_view> words = words_of(line);
    Heading heading;
    heading.line = line;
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
    heading.nuclide = nuclide_of(lower_case(words.front()), *zaid);
    // The reaction's name may have blanks in it.
    const std::string_view name(words[1].data(), words[words.size() - 2].data());
    text_.require_utf8(name);
    heading.reaction_name = lower_case(trimmed(name));
    heading.mt = reaction_of(heading.reaction_name, *mt);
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
    if (is_total) text_.at_line_of(heading.line, [&] { SdfProfiles::require_sum(values, sum); });
    std::vector<std::string>& passed_over = profiles_.file().passed_over;
    if (heading.mt) {
      profiles_.add({heading.nuclide, *heading.mt}, values, is_total);
    } else if (is_total && !values.isZero(0) &&
               std::ranges::count(passed_over, heading.reaction_name) == 0) {
      passed_over.push_back(heading.reaction_name);
    }
  }

  TextCursor& text_;
  Index groups_ = 0;
  SdfProfiles profiles_;
};

// Moves to the second line of a further file, if one follows.
bool finds_another_file(TextCursor& text) {
  while (!text.at_end()) {
    TextCursor ahead(text.rest(), "");
    const std::string_view line = ahead.line();
    if (whole_number(TextCursor(line, "").word()) &&
        lower_case(line).find("number of neutron groups") != std::string::npos &&
        lower_case(ahead.line()).find("sensitivity profiles") != std::string::npos) {
      return true;
    }
    text.line();
  }
  return false;
}

// The file has one response, so there is none to choose.
nuclear::Sensitivities parse_sdf(std::string_view whole, const std::string& file,
                                 const std::string& /*response*/) {
  TextCursor text(whole, file);
  text.line();
  SdfProfiles profiles = SdfReader(text, file).read();
  // MCNP writes a whole file for each KSEN card, end to end.
  while (finds_another_file(text)) {
    const std::string_view start = text.rest();
    SdfProfiles later = SdfReader(text, file).read();
    text.at_line_of(start, [&] { profiles.merge(std::move(later)); });
  }
  return std::move(profiles).finish();
}

}  // namespace

const NuclearFormat SDF{
    .name = "SCALE sdf", .recognises = is_sdf, .parse_sensitivities = parse_sdf};

}  // namespace abic::io
