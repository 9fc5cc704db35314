#include "average/tokens.h"

#include <algorithm>

#include "abic/core/text.h"

namespace abic::average {
namespace {

bool is_digit(char letter) {
  return letter >= '0' && letter <= '9';
}

// Letters beyond ASCII count, so that a name may be Greek.
bool is_letter(char letter) {
  return (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z') || letter == '_' ||
         (letter & 0x80) != 0;
}

bool begins_number(char letter) {
  return is_digit(letter) || letter == '.';
}

}  // namespace

Tokens::Tokens(std::string_view text) : rest_(trimmed(text)) {
  take();
}

std::string_view Tokens::take() {
  const std::string_view taken = next_;
  next_ = rest_.substr(0, token_length());
  rest_.remove_prefix(next_.size());
  if (!rest_.empty()) rest_ = trimmed(rest_);
  return taken;
}

bool Tokens::take_if(std::string_view token) {
  if (next_ != token) return false;
  take();
  return true;
}

// Letters that follow a number belong to it, so that 2x is one bad token.
std::size_t Tokens::token_length() const {
  if (rest_.empty()) return 0;
  if (!is_letter(rest_[0]) && !begins_number(rest_[0])) {
    const std::string_view two = rest_.substr(0, 2);
    return two == "**" || two == "<=" || two == ">=" || two == "==" || two == "!=" ? 2 : 1;
  }
  const auto continues = [&](std::size_t at) {
    const char letter = rest_[at];
    const bool signs_exponent =
        (letter == '+' || letter == '-') && (rest_[at - 1] == 'e' || rest_[at - 1] == 'E');
    return is_letter(letter) || is_digit(letter) ||
           (begins_number(rest_[0]) && (letter == '.' || signs_exponent));
  };
  std::size_t length = 1;
  while (length < rest_.size() && continues(length)) ++length;
  return length;
}

bool is_formula_name(std::string_view text) {
  return !text.empty() && is_letter(text.front()) &&
         std::ranges::all_of(text, [](char next) { return is_letter(next) || is_digit(next); });
}

std::set<std::string_view> names_in(std::string_view formula, Calls calls) {
  std::set<std::string_view> names;
  for (Tokens tokens(formula); !tokens.next().empty();) {
    const std::string_view token = tokens.take();
    const bool is_left_out = calls == Calls::left_out && tokens.next() == "(";
    if (is_formula_name(token) && !is_left_out) names.insert(token);
  }
  return names;
}

}  // namespace abic::average
