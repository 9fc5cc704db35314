#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace abic {

std::string lower_case(std::string_view text);
std::string_view trimmed(std::string_view text);

// The finite number that is the whole of `text`, as C writes it, or nothing.
std::optional<double> parse_number(std::string_view text);

}  // namespace abic
