// One table of an ACE file, as text: a header, the integers NXS and JXS, and the words of XSS.
// Positions in all three count from 1, as in the format's manual.
#pragma once

#include <array>
#include <deque>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "abic/core/matrix.h"
#include "io/formats/nuclear_text.h"

namespace abic::io {

class AceTable {
 public:
  // Reads the table at the cursor, whose text must outlive it.
  explicit AceTable(TextCursor& text);

  // As "92235.80c".
  std::string_view name;
  // In neutron masses, and in MeV.
  double mass = 0, temperature = 0;
  // The ENDF material that the header's comment names, or 0.
  int mat = 0;
  std::array<Index, 17> nxs = {};
  std::array<Index, 33> jxs = {};

  // These throw InputError unless the words are within XSS. The spans may be changed, and last
  // until replace() is called.
  std::span<double> reals(Index position, Index count);
  Index integer(Index position);
  // To throw. It names the line of that word, or of the header.
  InputError error(Index position, std::string_view cause) const;

  void set_integer(Index position, Index value);
  // Puts `integers` and then `values` in place of `count` words. It moves the locators in JXS.
  void replace(Index position, Index count, const std::vector<Index>& integers,
               const std::vector<double>& values);

  bool is_changed() const { return is_rewritten_ || xss_ != as_read_; }
  // A word that has not changed keeps its letters.
  void append_to(std::string& text) const;

 private:
  void read_header(TextCursor& text);
  void read_words(TextCursor& text);

  const TextCursor& file_;
  // The whole table, and its lines before NXS.
  std::string_view text_, header_;
  std::vector<double> xss_, as_read_;
  // The letters of each value as it was read. They are empty for a new real.
  std::vector<std::string_view> words_;
  std::deque<std::string> new_words_;
  bool is_rewritten_ = false;
};

}  // namespace abic::io
