#include "abic/covariance/series.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <set>

#include "abic/covariance/planned.h"

namespace abic::covariance {
namespace {

// One of the three words of a series' name, and its letter in the abbreviation.
struct Word {
  std::string_view full, letter;
};
using Words = std::vector<Word>;

const Words MATERIALS = {{"HEU", "H"}, {"IEU", "I"},  {"LEU", "L"}, {"PU", "P"},
                         {"MIX", "M"}, {"U233", "U"}, {"SPEC", "S"}};
const Words FORMS = {{"MET", "M"}, {"COMP", "C"}, {"SOL", "S"}, {"MISC", "X"}};
const Words SPECTRA = {{"FAST", "F"}, {"INTER", "I"}, {"THERM", "T"}, {"MIXED", "M"}};

void skip_separator(std::string_view& rest) {
  if (rest.find_first_of("-_. ") == 0) rest.remove_prefix(1);
}

// Reads all three words in one of their two spellings.
std::optional<std::string> series_in(std::string_view rest, std::string_view Word::*spelling) {
  std::string series;
  for (const Words* words : {&MATERIALS, &FORMS, &SPECTRA}) {
    const auto found = std::ranges::find_if(
        *words, [&](const Word& word) { return rest.starts_with(word.*spelling); });
    if (found == words->end()) return std::nullopt;
    series += fmt::format("{}-", found->full);
    rest.remove_prefix(((*found).*spelling).size());
    skip_separator(rest);
  }
  const std::string_view digits = rest.substr(0, rest.find_first_not_of("0123456789"));
  // The case may follow the series' three digits at once, with two or three of its own.
  if (digits.empty() || digits.size() == 4 || digits.size() > 6) return std::nullopt;
  return fmt::format("{}{:0>3}", series, digits.substr(0, 3));
}

}  // namespace

std::optional<std::string> series_of(const std::string& name) {
  std::string capitals = name;
  for (char& letter : capitals) {
    letter = static_cast<char>(std::toupper(static_cast<unsigned char>(letter)));
  }
  const std::optional<std::string> spelt_out = series_in(capitals, &Word::full);
  return spelt_out ? spelt_out : series_in(capitals, &Word::letter);
}

std::optional<std::string> group_by_series(Responses& responses) {
  if (!responses.experiment_groups.empty()) return std::nullopt;
  std::vector<std::string> groups;
  std::set<std::string> all_series;
  Index others = 0;
  for (const std::string& name : responses.experiment_names) {
    const std::optional<std::string> series = series_of(name);
    groups.push_back(series.value_or(name));
    if (series) {
      all_series.insert(*series);
    } else {
      ++others;
    }
  }
  // Planned experiments have no say, since they must not change the adjustment.
  Index lead = responses.experiments() - 2 * others;
  for (const std::string& name : planned_names(responses)) lead -= series_of(name) ? 1 : -1;
  if (lead <= 0) return std::nullopt;
  responses.experiment_groups = std::move(groups);
  return fmt::format(
      "the experiments have no groups, so they are grouped by the {} ICSBEP series in their "
      "names{}",
      all_series.size(),
      others > 0 ? fmt::format("; each of the other {} is a group of its own", others) : "");
}

}  // namespace abic::covariance
