// gvar's text format: on each line a tag and then one sample, with or without brackets and commas.
#include <algorithm>
#include <map>

#include "abic/core/limits.h"
#include "abic/core/text.h"
#include "abic/io/base/text_file.h"
#include "abic/io/jobs/average_data.h"

namespace abic::io {
namespace {

// Removes the next word from `line`, and returns it.
std::string_view take_word(std::string_view& line, bool in_list) {
  const auto separates = [in_list](char letter) {
    return letter == ' ' || letter == '\t' || letter == '\r' || letter == '[' ||
           (in_list && (letter == ',' || letter == ']'));
  };
  const auto first = std::find_if_not(line.begin(), line.end(), separates);
  const auto last = std::find_if(first, line.end(), separates);
  line = {last, line.end()};
  return {first, last};
}

// Calls `visit` with the number and the text of each line that holds more than a comment.
template <class Visit>
void for_each_line(std::string_view text, Visit visit) {
  const char line_end = text.find('\n') == std::string_view::npos ? '\r' : '\n';
  for (Index number = 1; !text.empty(); ++number) {
    const std::string_view line = text.substr(0, text.find(line_end));
    text.remove_prefix(std::min(text.size(), line.size() + 1));
    const std::string_view content = trimmed(line.substr(0, line.find('#')));
    if (!content.empty()) visit(number, content);
  }
}

// The rows of a table begin with a number, or with a name that is theirs alone, or have other
// separators.
bool looks_like_gvar(std::string_view text) {
  std::set<std::string_view> tags;
  bool repeats = false, is_tagged = false;
  for_each_line(text, [&](Index, std::string_view line) {
    const std::string_view tag = take_word(line, false);
    is_tagged = !parse_number(tag) && tag.find_first_of(",;\"") == std::string_view::npos &&
                !trimmed(line).empty();
    if (is_tagged && !repeats) repeats = !tags.insert(tag).second;
  });
  return is_tagged && repeats;
}

struct Tag {
  std::string_view name;
  Index points = 0;
  std::vector<double> values = {};
};

}  // namespace

std::optional<TaggedSamples> read_gvar_dataset(const std::filesystem::path& path) {
  const std::string text = read_text_file(path, limits::DATA_FILE_BYTES);
  if (!looks_like_gvar(text)) return std::nullopt;

  std::vector<Tag> tags;
  std::map<std::string_view, std::size_t> positions;
  for_each_line(text, [&](Index number, std::string_view line) {
    const auto error = [&](std::string_view cause) {
      return InputError::at(file_line(path.string(), number), "{}", cause);
    };
    if (std::ranges::count(line, '[') > 1) {
      throw error("a sample must be one list; give each row of a matrix its own tag");
    }
    const bool in_list = line.find('[') != std::string_view::npos;
    const std::string_view name = take_word(line, false);
    const auto [position, is_new] = positions.try_emplace(name, tags.size());
    Tag& tag = is_new ? tags.emplace_back(Tag{name}) : tags[position->second];
    Index count = 0;
    for (std::string_view word; !(word = take_word(line, in_list)).empty(); ++count) {
      const std::optional<double> value = parse_number(word);
      if (!value) {
        throw error(
            fmt::format("\"{:.40}\" is not a finite number; each line of a gvar dataset "
                        "is a tag and then numbers, or a comment after #",
                        word));
      }
      tag.values.push_back(*value);
    }
    if (count == 0) throw error(fmt::format("the tag \"{:.40}\" has no numbers after it", name));
    if (is_new) tag.points = count;
    if (count != tag.points) {
      throw error(fmt::format("has {} numbers, but the first sample of \"{}\" has {}", count, name,
                              tag.points));
    }
  });
  TaggedSamples result;
  for (Tag& tag : tags) {
    const std::vector<double> values = std::move(tag.values);
    result.emplace_back(tag.name,
                        Matrix::Map(values.data(), std::ssize(values) / tag.points, tag.points));
  }
  return result;
}

}  // namespace abic::io
