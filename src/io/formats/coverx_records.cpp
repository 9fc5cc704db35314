#include "io/formats/coverx_records.h"

#include <algorithm>
#include <array>
#include <bit>
#include <boost/endian/conversion.hpp>
#include <cmath>
#include <cstring>
#include <utility>

#include "abic/core/error.h"
#include "abic/core/text.h"
#include "io/formats/nuclear_text.h"

namespace abic::io {
namespace {

constexpr Index WORD_BYTES = 4;
// The columns of a card's fields.
constexpr std::size_t INTEGER_WIDTH = 6, REAL_WIDTH = 12;

std::string_view name_of(CoverxRecord record) {
  constexpr std::array NAMES = {
      "the file control",     "the description",        "the group boundaries",
      "the gamma boundaries", "the list of reactions",  "a reaction's group values",
      "a matrix's heading",   "a matrix's band widths", "a matrix"};
  return NAMES.at(static_cast<std::size_t>(record) - 1);
}

std::string label_of(CoverxRecord record) {
  return fmt::format("{}d", static_cast<int>(record));
}

template <class Number>
Number decoded(const char* bytes, bool is_swapped) {
  std::uint32_t word = 0;
  std::memcpy(&word, bytes, WORD_BYTES);
  return std::bit_cast<Number>(is_swapped ? boost::endian::endian_reverse(word) : word);
}

// The first record has three words of text and an integer: 22 bytes, or 28 with longer words.
bool is_first_length(std::int32_t length) {
  return length >= 22 && length <= 32;
}

// Fields are set to the right, so of several that touch only the first can be short.
std::string_view first_field(std::string_view word, std::size_t width) {
  return word.substr(0, (word.size() - 1) % width + 1);
}

}  // namespace

bool BinaryCoverx::recognises(std::string_view start) {
  return std::ssize(start) >= WORD_BYTES &&
         (is_first_length(decoded<std::int32_t>(start.data(), false)) ||
          is_first_length(decoded<std::int32_t>(start.data(), true)));
}

BinaryCoverx::BinaryCoverx(const std::filesystem::path& path) : file_(path), name_(path.string()) {
  std::array<char, WORD_BYTES> length = {};
  read_bytes(length);
  if (!recognises({length.data(), length.size()})) {
    throw InputError::at(name_, "does not begin as a binary COVERX library does");
  }
  is_swapped_ = !is_first_length(decoded<std::int32_t>(length.data(), false));
  read_content(decoded<std::int32_t>(length.data(), is_swapped_));
}

std::string BinaryCoverx::place() const {
  return fmt::format("{}: byte {}", name_, record_start_);
}

void BinaryCoverx::read_bytes(std::span<char> bytes) {
  if (file_.read(bytes) < bytes.size()) {
    throw InputError::at(place(), "the COVERX library ends within this record; it is cut short");
  }
  position_ += std::ssize(bytes);
}

Index BinaryCoverx::read_length() {
  std::array<char, WORD_BYTES> length = {};
  read_bytes(length);
  return decoded<std::uint32_t>(length.data(), is_swapped_);
}

void BinaryCoverx::read_content(Index length) {
  content_.resize(length);
  read_bytes(content_);
  if (read_length() != length) {
    throw InputError::at(place(),
                         "this record of a COVERX library does not end with its length; the file "
                         "is damaged, or its record marks are not of 4 bytes");
  }
}

void BinaryCoverx::read_record(CoverxRecord record, Index count) {
  record_start_ = position_;
  Index length = read_length();
  // A description of no words may have left an empty record.
  if (length == 0 && record == CoverxRecord::boundaries) {
    read_content(0);
    length = read_length();
  }
  // One more word may be padding. Twice the length would be numbers of another precision.
  if (length != WORD_BYTES * count && length != WORD_BYTES * (count + 1)) {
    throw InputError::at(place(), "expected {} in {} bytes, but the record has {}", name_of(record),
                         WORD_BYTES * count, length);
  }
  read_content(length);
}

std::vector<int> BinaryCoverx::integers(CoverxRecord record, Index count) {
  read_record(record, count);
  std::vector<int> values(count);
  for (Index i = 0; i < count; ++i) {
    values[i] = decoded<std::int32_t>(&content_[WORD_BYTES * i], is_swapped_);
  }
  return values;
}

Vector BinaryCoverx::reals(CoverxRecord record, Index count) {
  read_record(record, count);
  Vector values(count);
  for (Index i = 0; i < count; ++i) {
    values[i] = decoded<float>(&content_[WORD_BYTES * i], is_swapped_);
  }
  if (record != CoverxRecord::boundaries) return values;
  // The shortest decimal is the energy that was meant, and that sensitivity files have.
  for (double& energy : values) {
    energy = parse_number(fmt::format("{}", static_cast<float>(energy))).value_or(energy);
  }
  return values;
}

void BinaryCoverx::skip_description(int words) {
  if (words == 0) return;
  constexpr Index LONGEST = 1 << 24;
  record_start_ = position_;
  const Index length = read_length();
  if (length > LONGEST) throw InputError::at(place(), "has a description of {} bytes", length);
  read_content(length);
}

bool BinaryCoverx::at_end() {
  std::array<char, 1> more = {};
  return file_.read(more) == 0;
}

TextCoverx::TextCoverx(const std::filesystem::path& path, bool has_labels)
    : file_(path), name_(path.string()), has_labels_(has_labels), buffer_(1 << 18, '\0') {
  for (auto word = next_word(); !word.empty() && line_ == 1; word = next_word()) {
    next_ += word.size();
  }
  if (has_labels_) skip_to_label(CoverxRecord::file_control);
}

std::string TextCoverx::place() const {
  return file_line(name_, line_);
}

std::string_view TextCoverx::next_word() {
  constexpr std::size_t LONGEST_WORD = 256;
  while (true) {
    for (; next_ < end_ && TextCursor::is_space(buffer_[next_]); ++next_) {
      line_ += buffer_[next_] == '\n' ? 1 : 0;
    }
    if (end_ - next_ >= LONGEST_WORD || has_read_all_) break;
    std::memmove(buffer_.data(), &buffer_[next_], end_ - next_);
    end_ -= std::exchange(next_, 0);
    end_ += file_.read(std::span(buffer_).subspan(end_));
    has_read_all_ = end_ < buffer_.size();
  }
  const char* const first = &buffer_[next_];
  return {first, std::find_if(first, first + std::min(LONGEST_WORD, end_ - next_),
                              [](char letter) { return TextCursor::is_space(letter); })};
}

void TextCoverx::refuse(std::string_view wanted, CoverxRecord record) {
  if (at_end()) {
    throw InputError::at(place(),
                         "the COVERX library ends where {} of {} should be; it is cut short",
                         wanted, name_of(record));
  }
  throw InputError::at(place(), "expected {} of {}, but found \"{}\"", wanted, name_of(record),
                       next_word().substr(0, 60));
}

// Free text may hold anything, so only a word that begins a line counts.
void TextCoverx::skip_to_label(CoverxRecord record) {
  Index last_line = 0;
  for (auto word = next_word(); !word.empty(); word = next_word()) {
    if (line_ != last_line && lower_case(word) == label_of(record)) return;
    last_line = line_;
    next_ += word.size();
  }
}

void TextCoverx::take_label(CoverxRecord record) {
  if (!has_labels_) return;
  const std::string label = label_of(record);
  if (lower_case(next_word()) != label) refuse(fmt::format("the label {}", label), record);
  next_ += label.size();
}

void TextCoverx::skip_description(int /*words*/) {
  skip_to_label(CoverxRecord::boundaries);
}

std::vector<int> TextCoverx::integers(CoverxRecord record, Index count) {
  take_label(record);
  std::vector<int> values(count);
  for (int& value : values) {
    std::string_view word = next_word();
    // No field starts with a zero, so 1095242 is one identifier that has outgrown its field.
    if (has_labels_ && word.size() > INTEGER_WIDTH) {
      const std::string_view first = first_field(word, INTEGER_WIDTH);
      if (word[first.size()] != '0') word = first;
    }
    const std::optional<int> number = whole_number(word);
    if (!number) refuse("a whole number", record);
    value = *number;
    next_ += word.size();
  }
  return values;
}

Vector TextCoverx::reals(CoverxRecord record, Index count) {
  take_label(record);
  Vector values(count);
  for (double& value : values) {
    std::string_view word = next_word();
    std::optional<double> number = parse_number(word);
    if (!number) number = fortran_real(word);
    if (!number && has_labels_ && word.size() > REAL_WIDTH) {
      word = first_field(word, REAL_WIDTH);
      number = fortran_real(word);
    }
    if (!number && lower_case(word) != "nan") refuse("a number", record);
    value = number.value_or(NAN);
    next_ += word.size();
  }
  return values;
}

}  // namespace abic::io
