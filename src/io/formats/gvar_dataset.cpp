// gvar's text format. A line's first word is a tag, whatever characters it has. The rest is one
// sample: numbers between blanks, or a Python list or tuple. gvar skips a line that begins with #
// or has a single word.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <set>

#include "abic/core/interruption.h"
#include "abic/core/text.h"
#include "abic/io/base/cells.h"
#include "abic/io/formats/samples.h"

namespace abic::io {
namespace {

// Removes the next word from `text`, and returns it.
std::string_view take_word(std::string_view& text, bool splits_at_commas = false) {
  const auto separates = [splits_at_commas](char letter) {
    return letter == ' ' || letter == '\t' || (splits_at_commas && letter == ',');
  };
  const auto first = std::find_if_not(text.begin(), text.end(), separates);
  const auto last = std::find_if(first, text.end(), separates);
  text = {last, text.end()};
  return {first, last};
}

struct Line {
  Index number = 0;
  std::string_view tag;
  // What follows the tag, up to any comment.
  std::string_view sample;

  bool is_list() const { return sample.starts_with('[') || sample.starts_with('('); }
};

// The lines that hold more than a comment.
class Lines {
 public:
  explicit Lines(std::string_view text)
      : rest_(text), line_end_(text.find('\n') == std::string_view::npos ? '\r' : '\n') {}

  // False at the end.
  bool next(Line& line) {
    throw_if_stopped();
    while (!rest_.empty()) {
      std::string_view text = rest_.substr(0, rest_.find(line_end_));
      rest_.remove_prefix(std::min(rest_.size(), text.size() + 1));
      line.number = ++number_;
      text = trimmed(text);
      if (text.empty() || text.starts_with('#')) continue;
      line.tag = take_word(text);
      line.sample = trimmed(text.substr(0, text.find('#')));
      return true;
    }
    return false;
  }

 private:
  std::string_view rest_;
  char line_end_;
  Index number_ = 0;
};

// A row of a table begins with a value, or has its separator between the name and the values.
bool is_tagged_sample(const Line& line) {
  const std::string_view tag = line.tag;
  if (cell_number(tag) || is_gap(tag) || cell_complex(tag)) return false;
  if (tag.ends_with(',') || tag.ends_with(';') || tag.starts_with('"')) return false;
  std::string_view sample = line.sample;
  const std::string_view first = take_word(sample);
  if (first.empty() || first.find(',') != std::string_view::npos) return line.is_list();
  return line.is_list() || cell_number(first) || is_gap(first);
}

// Adds the line's numbers to `values`.
void read_sample(const Line& line, std::vector<double>& values) {
  std::string_view sample = line.sample;
  if (line.is_list()) {
    const char closing = sample.front() == '[' ? ']' : ')';
    if (sample.find_first_of("[(", 1) != std::string_view::npos) {
      throw InputError("a sample must be one list; give each row of a matrix its own tag");
    }
    if (sample.back() != closing) throw InputError("the sample does not end with its {}", closing);
    sample = sample.substr(1, sample.size() - 2);
  }
  for (std::string_view word; !(word = take_word(sample, line.is_list())).empty();) {
    // Outside a list, a comma may set off decimals as well as numbers.
    const std::optional<double> value = cell_number(word);
    if (word.find(',') != std::string_view::npos || (!value && !is_gap(word))) {
      throw InputError(
          "{} is not a number; each line of a gvar dataset is a tag and then numbers, with blanks "
          "between them or as a list in brackets",
          quoted_cell(word));
    }
    values.push_back(value.value_or(NAN));
  }
}

struct Tag {
  std::string name;
  std::vector<double> values = {};
  std::vector<Index> lines = {};
  Index points = 0;

  void add(const Line& line) {
    const Index before = std::ssize(values);
    read_sample(line, values);
    const Index count = std::ssize(values) - before;
    if (count == 0) throw InputError("the sample of {} has no numbers", quoted_cell(name));
    if (lines.empty()) points = count;
    if (count != points) {
      throw InputError("has {} numbers, but the first sample of \"{}\" has {}", count, name,
                       points);
    }
    lines.push_back(line.number);
  }
};

StoredSamples samples_of(Tag tag, const std::string& file) {
  NumberTable table = {file, Matrix::Map(tag.values.data(), std::ssize(tag.lines), tag.points)};
  table.lines = std::move(tag.lines);
  // The tag is the first column.
  table.file_columns.resize(tag.points);
  std::iota(table.file_columns.begin(), table.file_columns.end(), 2);
  return {tag.name, fmt::format("{}: {}", file, tag.name), std::move(table)};
}

}  // namespace

bool is_gvar_dataset(std::string_view text) {
  // So many more lines of one kind than of the other settle it.
  constexpr Index CLEAR_LEAD = 20;
  std::set<std::string_view> tags;
  // The names of a table's rows differ, but a tag stands once for each sample.
  bool has_repeated_tag = false;
  Index lead = 0;
  Lines lines(text);
  for (Line line; lines.next(line) && lead > -CLEAR_LEAD;) {
    const bool may_be_row = !line.sample.empty() || cell_number(line.tag) ||
                            line.tag.find_first_of(",;") != std::string_view::npos;
    if (is_tagged_sample(line)) {
      ++lead;
      if (!tags.insert(line.tag).second) has_repeated_tag = true;
      if (has_repeated_tag && lead >= CLEAR_LEAD) break;
    } else if (may_be_row) {
      --lead;
    }
  }
  return has_repeated_tag && lead >= 0;
}

std::vector<StoredSamples> parse_gvar_dataset(std::string_view text, const std::string& file,
                                              std::vector<std::string>& notes) {
  std::vector<Tag> tags;
  std::map<std::string_view, std::size_t> positions;
  Index skipped = 0;
  Line first_skipped;
  Lines lines(text);
  for (Line line; lines.next(line);) {
    if (line.sample.empty()) {
      if (skipped++ == 0) first_skipped = line;
      continue;
    }
    const auto [position, is_new] = positions.try_emplace(line.tag, tags.size());
    if (is_new) tags.push_back({std::string(line.tag)});
    Tag& tag = tags[position->second];
    with_place(file_line(file, line.number), [&] { tag.add(line); });
  }
  if (skipped > 0) {
    notes.push_back(fmt::format("{}: lines of one word, such as {}, are skipped: {} in all.",
                                file_line(file, first_skipped.number),
                                quoted_cell(first_skipped.tag), skipped));
  }
  std::vector<StoredSamples> all;
  all.reserve(tags.size());
  for (Tag& tag : tags) all.push_back(samples_of(std::move(tag), file));
  return all;
}

}  // namespace abic::io
