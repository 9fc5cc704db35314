// Matching the rows or columns of two inputs by name.
#pragma once

#include <string>
#include <vector>

#include "abic/core/matrix.h"

namespace abic {

struct NameMatch {
  // For each wanted name, its position among the given ones, or -1.
  std::vector<Index> positions;
  // The wanted names that are not given.
  std::vector<std::string> absent;
  // The given names that are not wanted.
  std::vector<std::string> unused;
};

// Equal names match first. Of the rest, two match if they differ only in letter case or in the
// spelling of one number, and no third name does. Throws InputError if `given` has a name twice.
NameMatch match_names(const std::vector<std::string>& wanted,
                      const std::vector<std::string>& given);

// The positions of match_names, all of which must be found. A given name is a `kind`, such as
// "row".
std::vector<Index> order_by_name(const std::vector<std::string>& wanted,
                                 const std::vector<std::string>& given, std::string_view kind);

void require_distinct(const std::vector<std::string>& names);

// Whether the names only count from 0 or 1, after any common prefix, as pandas and R make them up.
bool are_mere_count(const std::vector<std::string>& names);

}  // namespace abic
