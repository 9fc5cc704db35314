#include "abic/core/names.h"

#include <fmt/format.h>

#include <map>
#include <set>

#include "abic/core/error.h"
#include "abic/core/text.h"

namespace abic {
namespace {

constexpr std::size_t NAMES_SHOWN = 5;

std::string folded(const std::string& name) {
  const std::optional<double> number = parse_number(name);
  return number ? fmt::format("{}", *number) : lower_case(name);
}

}  // namespace

NameMatch match_names(const std::vector<std::string>& wanted,
                      const std::vector<std::string>& given) {
  require_distinct(given);
  std::map<std::string_view, Index> left;
  for (Index i = 0; i < std::ssize(given); ++i) left.emplace(given[i], i);

  NameMatch match;
  match.positions.assign(wanted.size(), -1);
  std::multimap<std::string, Index> unmatched;
  for (Index i = 0; i < std::ssize(wanted); ++i) {
    if (const auto equal = left.extract(wanted[i])) {
      match.positions[i] = equal.mapped();
    } else {
      unmatched.emplace(folded(wanted[i]), i);
    }
  }

  std::multimap<std::string, Index> alike;
  for (const auto& [name, position] : left) alike.emplace(folded(given[position]), position);
  for (const auto& [key, position] : alike) {
    if (alike.count(key) != 1 || unmatched.count(key) != 1) continue;
    match.positions[unmatched.find(key)->second] = position;
    left.erase(given[position]);
  }

  for (Index i = 0; i < std::ssize(wanted); ++i) {
    if (match.positions[i] < 0) match.absent.push_back(wanted[i]);
  }
  for (const std::string& name : given) {
    if (left.contains(name)) match.unused.push_back(name);
  }
  return match;
}

std::vector<Index> order_by_name(const std::vector<std::string>& wanted,
                                 const std::vector<std::string>& given, std::string_view kind) {
  NameMatch match = match_names(wanted, given);
  if (match.absent.empty()) return std::move(match.positions);
  const std::string absent = some_of(match.absent, NAMES_SHOWN, "\"");
  if (match.unused.empty()) throw InputError("has no {} named {}", kind, absent);
  throw InputError("has no {} named {}; it has {} instead", kind, absent,
                   some_of(match.unused, NAMES_SHOWN, "\""));
}

void require_distinct(const std::vector<std::string>& names) {
  std::set<std::string_view> seen;
  for (const std::string& name : names) {
    if (!seen.insert(name).second) throw InputError("the name \"{}\" stands twice", name);
  }
}

bool are_mere_count(const std::vector<std::string>& names) {
  if (names.empty() || !(names[0].ends_with('0') || names[0].ends_with('1'))) return false;
  const std::string prefix = names[0].substr(0, names[0].size() - 1);
  if (prefix.find_first_of("0123456789") != std::string::npos) return false;
  Index next = names[0].back() - '0';
  for (const std::string& name : names) {
    if (name != fmt::format("{}{}", prefix, next++)) return false;
  }
  return true;
}

}  // namespace abic
