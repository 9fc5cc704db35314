#include "io/formats/matlab_text.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "abic/core/text.h"

namespace abic::io {
namespace {

void skip_space_and_comments(TextCursor& text) {
  for (text.skip_space(); text.rest().starts_with('%'); text.skip_space()) text.line();
}

// What is between the brackets, which `text` has just opened. A comment or a name may hold a "]".
std::string_view array_body(TextCursor& text, std::string_view name) {
  const std::string_view start = text.rest();
  while (!text.at_end()) {
    const std::string_view line = text.line();
    const std::string_view code = line.substr(0, line.find('%'));
    const std::size_t last_quote = code.find('\'') == code.npos ? 0 : code.rfind('\'');
    if (const std::size_t close = code.find(']', last_quote); close != code.npos) {
      return {start.data(), code.data() + close};
    }
  }
  throw text.unexpected(text.rest(), fmt::format("the \"]\" of {}", name));
}

}  // namespace

MatlabText::MatlabText(std::string_view text, const std::string& file) : text_(text, file) {
  for (skip_space_and_comments(text_); !text_.at_end(); skip_space_and_comments(text_)) {
    const std::string_view rest = text_.rest();
    const std::size_t equals = rest.find_first_of("=\n");
    if (equals == rest.npos || rest[equals] != '=') {
      throw text_.unexpected(text_.line(), "a line such as NAME = VALUE;");
    }
    const std::string_view name = trimmed(rest.substr(0, equals));
    text_.advance(equals + 1);
    text_.skip_space();
    if (text_.rest().starts_with('[')) {
      text_.advance(1);
      keep(name, array_body(text_, name));
      continue;
    }
    const std::string_view after = text_.rest();
    const std::size_t end = after.find_first_of(";\n");
    if (end == after.npos) throw text_.unexpected(after.substr(after.size()), "a \";\"");
    const std::string_view value = trimmed(after.substr(0, end));
    const bool is_call = value.find('(') != value.npos;
    if (!is_call) keep(name, value);
    text_.advance(end + 1);
  }
}

void MatlabText::keep(std::string_view name, std::string_view value) {
  text_.require_utf8(name);
  if (!has(name)) names_.push_back(name);
  values_.emplace(name, value);
}

std::string_view MatlabText::value_of(std::string_view name) const {
  if (!has(name)) throw error(name, fmt::format("{} is missing", name));
  return values_.lower_bound(name)->second;
}

void MatlabText::require_once(std::string_view name) const {
  if (values_.count(name) < 2) return;
  throw text_.error(std::next(values_.lower_bound(name))->first,
                    fmt::format("{} is given a second time; keep one run to a file", name));
}

int MatlabText::positive_integer(std::string_view name) const {
  const auto value = whole_number(value_of(name));
  if (!value || *value < 1) throw text_.unexpected(value_of(name), name);
  return *value;
}

std::vector<double> MatlabText::numbers(std::string_view name, double expected) const {
  TextCursor body(value_of(name), "");
  std::vector<double> result;
  // A number takes at least two letters, so a damaged count takes no more than the file's size.
  result.reserve(static_cast<std::size_t>(std::min(expected, 0.5 * std::ssize(body.rest()))));
  for (skip_space_and_comments(body); !body.at_end(); skip_space_and_comments(body)) {
    const std::string_view rest = body.rest();
    const char* const last = rest.data() + rest.size();
    const auto [end, failure] = std::from_chars(rest.data(), last, result.emplace_back());
    if (failure != std::errc() || (end != last && !TextCursor::is_space(*end) && *end != '%')) {
      throw text_.unexpected(body.word(), fmt::format("a number of {}", name));
    }
    body.advance(end - rest.data());
  }
  return result;
}

std::vector<std::string> MatlabText::texts(std::string_view name) const {
  TextCursor body(value_of(name), "");
  std::vector<std::string> result;
  for (skip_space_and_comments(body); !body.at_end(); skip_space_and_comments(body)) {
    const std::string_view rest = body.rest();
    const std::size_t close = rest.find('\'', 1);
    if (rest[0] != '\'' || close == rest.npos) {
      throw text_.unexpected(body.line(), "a name in quotes");
    }
    const std::string_view text = trimmed(rest.substr(1, close - 1));
    text_.require_utf8(text);
    result.emplace_back(text);
    body.advance(close + 1);
  }
  return result;
}

InputError MatlabText::error(std::string_view name, std::string_view cause) const {
  return text_.error(has(name) ? value_of(name) : text_.rest(), cause);
}

}  // namespace abic::io
