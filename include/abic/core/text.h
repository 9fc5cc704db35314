#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace abic {

std::string lower_case(std::string_view text);
std::string_view trimmed(std::string_view text);

// As "a, b, c and 12 more", with `quote` around each.
std::string some_of(const std::vector<std::string>& names, std::size_t shown,
                    std::string_view quote = "");

// The finite number that is the whole of `text`, as C writes it, or nothing.
std::optional<double> parse_number(std::string_view text);

}  // namespace abic
