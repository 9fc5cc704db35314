#include "io/formats/nuclear_text.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "abic/core/text.h"
#include "abic/io/base/text_file.h"

namespace abic::io {

std::optional<double> fortran_real(std::string_view word) {
  std::array<char, 64> spelled;  // NOLINT: only what is written is read
  if (word.size() >= spelled.size() / 2) return parse_number(word);
  std::size_t length = 0;
  char previous = 'e';
  for (char letter : word) {
    if (letter == 'D' || letter == 'd' || letter == 'E') letter = 'e';
    if ((letter == '-' || letter == '+') && previous != 'e') spelled[length++] = 'e';
    spelled[length++] = previous = letter;
  }
  return parse_number({spelled.data(), length});
}

std::optional<int> whole_number(std::string_view word) {
  int value = 0;
  const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), value);
  if (error != std::errc() || end != word.data() + word.size()) return std::nullopt;
  return value;
}

TextCursor::TextCursor(std::string_view text, std::string file)
    : begin_(text.data()),
      position_(text.data()),
      end_(text.data() + text.size()),
      file_(std::move(file)) {}

std::string_view TextCursor::line() {
  std::string_view text = rest().substr(0, rest().find('\n'));
  advance(std::min(text.size() + 1, rest().size()));
  if (text.ends_with('\r')) text.remove_suffix(1);
  return text;
}

std::string_view TextCursor::word() {
  skip_space();
  const char* const start = position_;
  position_ = std::find_if(start, end_, [](char letter) { return is_space(letter); });
  return {start, position_};
}

InputError TextCursor::error(std::string_view where, std::string_view cause) const {
  const char* const place = where.data() == end_ && begin_ != end_ ? end_ - 1 : where.data();
  return InputError::at(file_line(file_, 1 + std::count(begin_, place, '\n')), "{}", cause);
}

void TextCursor::require_utf8(std::string_view name) const {
  if (first_invalid_byte(name))
    throw error(name, "a name is not UTF-8 text; save the file as UTF-8");
}

InputError TextCursor::unexpected(std::string_view word, std::string_view wanted) const {
  if (word.data() == end_) {
    return error(word, fmt::format("the file ends where {} should be; it is cut short", wanted));
  }
  return error(word,
               fmt::format("expected {}, but found \"{}\"", wanted, trimmed(word).substr(0, 60)));
}

}  // namespace abic::io
