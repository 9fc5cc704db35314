#include "abic/io/base/uncertain_number.h"

#include <fmt/format.h>

#include <string>

#include "abic/core/text.h"

namespace abic::io {
namespace {

bool is_decimal(std::string_view text) {
  return !text.empty() && text.find_first_not_of("0123456789.") == std::string_view::npos;
}

// `power` is empty, or as in "e-3". It is joined as text, so that each number is rounded once.
std::optional<UncertainNumber> scaled(std::string_view mean, std::string_view sd,
                                      std::string_view power) {
  if (!power.empty() && power.front() != 'e' && power.front() != 'E') return std::nullopt;
  const std::optional<double> centre = parse_number(fmt::format("{}{}", trimmed(mean), power));
  const std::optional<double> width = parse_number(fmt::format("{}{}", trimmed(sd), power));
  if (!centre || !width || *width < 0) return std::nullopt;
  return UncertainNumber{*centre, *width};
}

std::optional<UncertainNumber> with_plus_minus(std::string_view text, std::string_view power) {
  for (const std::string_view sign : {"+-", "+/-", "±"}) {
    const std::size_t at = text.find(sign);
    if (at == std::string_view::npos) continue;
    return scaled(text.substr(0, at), text.substr(at + sign.size()), power);
  }
  return std::nullopt;
}

std::optional<UncertainNumber> with_brackets(std::string_view mean, std::string_view digits,
                                             std::string_view power) {
  const bool has_sign = mean.starts_with('-') || mean.starts_with('+');
  if (!is_decimal(mean.substr(has_sign ? 1 : 0)) || !is_decimal(digits)) return std::nullopt;
  std::string sd(digits);
  const std::size_t point = mean.find('.');
  if (point != std::string_view::npos && sd.find('.') == std::string::npos) {
    const std::size_t decimals = mean.size() - point - 1;
    sd.insert(0, decimals, '0');
    sd.insert(sd.size() - decimals, 1, '.');
  }
  return scaled(mean, sd, power);
}

}  // namespace

std::optional<UncertainNumber> parse_uncertain_number(std::string_view text) {
  std::string plain(trimmed(text));
  // Numbers that are copied from a paper have the typographer's minus.
  constexpr std::string_view MINUS = "−";
  for (std::size_t at = 0; (at = plain.find(MINUS, at)) != std::string::npos;) {
    plain.replace(at, MINUS.size(), "-");
  }
  const std::string_view whole = plain;
  const std::size_t open = whole.find('(');
  if (open == std::string_view::npos) return with_plus_minus(whole, "");
  const std::size_t close = whole.find(')', open);
  if (close == std::string_view::npos) return std::nullopt;
  const std::string_view inside = trimmed(whole.substr(open + 1, close - open - 1));
  const std::string_view power = trimmed(whole.substr(close + 1));
  if (open == 0) return with_plus_minus(inside, power);
  return with_brackets(trimmed(whole.substr(0, open)), inside, power);
}

UncertainNumber read_uncertain_number(const JobValue& value) {
  constexpr std::string_view FORMS =
      R"form(must be [mean, width], or text such as "0.5(5)" or "0.5 +- 0.5")form";
  if (value.is_text()) {
    const std::optional<UncertainNumber> number = parse_uncertain_number(value.text());
    if (!number) throw value.error(fmt::format("{}, not \"{:.40}\"", FORMS, value.text()));
    return *number;
  }
  const JobValue::List pair = value.items();
  if (pair.size() != 2) throw value.error(FORMS);
  if (pair[1].number() < 0) throw value.error("must have a positive width");
  return {pair[0].number(), pair[1].number()};
}

}  // namespace abic::io
