// What the nuclear readers share: a place in a text, and numbers as Fortran writes them.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "abic/core/error.h"

namespace abic::io {

// The finite number that is the whole of `word`. The exponent's letter may be D, or missing as
// in 2.2-5.
std::optional<double> fortran_real(std::string_view word);
std::optional<int> whole_number(std::string_view word);

class TextCursor {
 public:
  TextCursor(std::string_view text, std::string file);

  bool at_end() const { return position_ == end_; }
  std::string_view rest() const { return {position_, end_}; }
  void advance(std::size_t letters) { position_ += letters; }
  void skip_space() {
    while (position_ != end_ && is_space(*position_)) ++position_;
  }
  // The rest of this line, without its end.
  std::string_view line();
  // The next word, which may be on a later line. It is empty at the end.
  std::string_view word();

  // An error to throw. `where` is a part of the text, whose line is named.
  InputError error(std::string_view where, std::string_view cause) const;
  // An error to throw where `word` is not what `wanted` describes, or is the end of the file.
  InputError unexpected(std::string_view word, std::string_view wanted) const;

  // Runs `work`, and gives the line of `where` to an InputError that it throws.
  template <class Work>
  void at_line_of(std::string_view where, const Work& work) const {
    try {
      work();
    } catch (const InputError& fault) {
      throw error(where, fault.cause());
    }
  }

  // Throws InputError unless `name`, a part of the text, is UTF-8. Titles need not be.
  void require_utf8(std::string_view name) const;

  static bool is_space(char letter) { return letter == ' ' || (letter >= 9 && letter <= 13); }

 private:
  const char* begin_;
  const char* position_;
  const char* end_;
  std::string file_;
};

}  // namespace abic::io
