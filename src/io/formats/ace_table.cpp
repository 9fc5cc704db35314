#include "io/formats/ace_table.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "abic/core/memory.h"
#include "abic/core/text.h"

namespace abic::io {
namespace {

constexpr std::size_t WORD_WIDTH = 20, WORDS_A_LINE = 4, INTEGER_WIDTH = 9, INTEGERS_A_LINE = 8;
// Lines of pairs of ZA and mass, which neutron tables do not use.
constexpr int PAIR_LINES = 4;

double next_real(TextCursor& text, std::string_view wanted) {
  const std::string_view word = text.word();
  if (const auto value = fortran_real(word)) return *value;
  throw text.unexpected(word, wanted);
}

int next_integer(TextCursor& text, std::string_view wanted) {
  const std::string_view word = text.word();
  // With more letters it would touch its neighbour when it is written.
  if (const auto value = whole_number(word); value && word.size() < INTEGER_WIDTH) return *value;
  throw text.unexpected(word, wanted);
}

}  // namespace

AceTable::AceTable(TextCursor& text) : file_(text) {
  const char* const start = text.rest().data();
  read_header(text);
  header_ = {start, text.rest().data()};
  for (std::size_t i = 1; i < nxs.size(); ++i) nxs[i] = next_integer(text, "an integer of NXS");
  for (std::size_t i = 1; i < jxs.size(); ++i) jxs[i] = next_integer(text, "an integer of JXS");
  read_words(text);
  if (const std::string_view more = text.line(); !trimmed(more).empty()) {
    throw text.error(more, fmt::format("the table has more than the {} words of NXS(1)", nxs[1]));
  }
  text_ = {start, text.rest().data()};
}

void AceTable::read_header(TextCursor& text) {
  name = text.word();
  // The newer header opens with its version, as 2.0.1.
  const bool has_version = std::ranges::count(name, '.') == 2;
  if (has_version) {
    name = text.word();
    text.line();
  }
  text.require_utf8(name);
  if (name.find('.') == name.npos) {
    throw text.unexpected(name, "the name of an ACE table, such as 92235.80c");
  }
  mass = next_real(text, "the mass in an ACE header");
  temperature = next_real(text, "the temperature in an ACE header");
  int comments = 1;
  if (const std::string_view rest = trimmed(text.line()); has_version) {
    const std::string_view last = rest.substr(rest.find_last_of(" \t") + 1);
    comments = whole_number(last).value_or(-1);
    if (comments < 0) throw text.unexpected(last, "the number of lines of comment");
  }
  for (int i = 0; i < comments && !text.at_end(); ++i) {
    const std::string_view line = text.line();
    if (const std::size_t label = line.rfind("mat"); label != line.npos) {
      mat = whole_number(trimmed(line.substr(label + 3))).value_or(mat);
    }
  }
  for (int i = 0; i < PAIR_LINES; ++i) text.line();
}

void AceTable::read_words(TextCursor& text) {
  const Index count = nxs[1];
  if (count < 1) throw error(0, "NXS(1), its length, is not positive");
  if (count > std::ssize(text.rest()) / 2) {
    throw error(0, fmt::format("the file is cut short: it cannot hold NXS(1) = {} words", count));
  }
  require_memory(static_cast<double>(count) * (2 * sizeof(double) + sizeof(std::string_view)),
                 fmt::format("the ACE table {}", name));
  xss_.resize(count + 1);
  words_.resize(count + 1);
  for (Index i = 1; i <= count; ++i) {
    const std::size_t left = text.rest().size();
    words_[i] = text.word();
    // With no line end after it, a word may have lost its last letters.
    if (text.at_end() && left < WORD_WIDTH + (i % WORDS_A_LINE == 1 ? 1 : 0)) {
      throw text.unexpected(text.rest(), fmt::format("word {} of {}", i, count));
    }
    // Fortran leaves the letter out of an exponent with three digits.
    std::optional<double> value = parse_number(words_[i]);
    if (!value) value = fortran_real(words_[i]);
    if (!value) throw text.unexpected(words_[i], fmt::format("word {} of {}", i, count));
    xss_[i] = *value;
  }
  as_read_ = xss_;
}

InputError AceTable::error(Index position, std::string_view cause) const {
  const bool is_in_file = !is_rewritten_ && position >= 1 && position < std::ssize(words_);
  return file_.error(is_in_file ? words_[position] : name,
                     fmt::format("the table {} is damaged: {}", name, cause));
}

std::span<double> AceTable::reals(Index position, Index count) {
  if (count == 0) return {};
  if (position < 1 || count < 0 || position + count > std::ssize(xss_)) {
    throw error(position, fmt::format("it calls for {} words from word {}, but has {} in all",
                                      count, position, nxs[1]));
  }
  return std::span(xss_).subspan(position, count);
}

Index AceTable::integer(Index position) {
  const double value = reals(position, 1)[0];
  if (value != std::round(value) || std::abs(value) > 1e9) {
    throw error(position,
                fmt::format("word {} must be a whole number, but is {}", position, value));
  }
  return static_cast<Index>(value);
}

void AceTable::set_integer(Index position, Index value) {
  reals(position, 1)[0] = static_cast<double>(value);
  as_read_[position] = xss_[position];
  words_[position] = new_words_.emplace_back(std::to_string(value));
  is_rewritten_ = true;
}

void AceTable::replace(Index position, Index count, const std::vector<Index>& integers,
                       const std::vector<double>& values) {
  reals(position, count);
  const Index length = std::ssize(integers) + std::ssize(values);
  const auto make_room = [&](auto& list) {
    list.insert(list.erase(list.begin() + position, list.begin() + position + count), length, {});
  };
  make_room(xss_);
  make_room(as_read_);
  make_room(words_);
  for (Index i = 0; i < std::ssize(integers); ++i) set_integer(position + i, integers[i]);
  std::ranges::copy(values, xss_.begin() + position + std::ssize(integers));
  nxs[1] += length - count;
  for (Index& locator : jxs) {
    if (locator > position) locator += length - count;
  }
}

void AceTable::append_to(std::string& text) const {
  if (!is_changed()) {
    text += text_;
    return;
  }
  const std::string_view line_end = header_.ends_with("\r\n") ? "\r\n" : "\n";
  text += header_;
  for (const std::span<const Index> list : {std::span<const Index>(nxs), {jxs}}) {
    for (std::size_t i = 1; i < list.size(); ++i) {
      text += fmt::format("{:9}{}", list[i], i % INTEGERS_A_LINE == 0 ? line_end : "");
    }
  }
  std::array<char, WORD_WIDTH> digits = {};
  for (std::size_t i = 1; i < xss_.size(); ++i) {
    std::string_view word = words_[i];
    if (word.empty() || word.size() >= WORD_WIDTH || xss_[i] != as_read_[i]) {
      if (!std::isfinite(xss_[i])) throw error(0, "with these factors a number overflows");
      char* const end = std::to_chars(digits.data(), digits.data() + digits.size(), xss_[i],
                                      std::chars_format::scientific, 11)
                            .ptr;
      std::replace(digits.data(), end, 'e', 'E');
      word = {digits.data(), end};
    }
    text.append(WORD_WIDTH - word.size(), ' ').append(word);
    if (i % WORDS_A_LINE == 0 || i + 1 == xss_.size()) text += line_end;
  }
}

}  // namespace abic::io
