#include "abic/covariance/problem.h"

#include <fmt/format.h>

namespace abic::covariance {

std::string array_place(const Origin& problem, const std::string& path) {
  const std::string& place = problem.of(path);
  return place.empty() ? "/" + path : fmt::format("{}: /{}", place, path);
}

std::vector<std::string> numbered_names(const std::string& kind, Index count) {
  std::vector<std::string> names;
  for (Index number = 1; number <= count; ++number) {
    names.push_back(fmt::format("{} {}", kind, number));
  }
  return names;
}

}  // namespace abic::covariance
