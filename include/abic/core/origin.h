#pragma once

#include <map>
#include <string>
#include <vector>

namespace abic {

// Where the user stated a spec, so that its `validate` can name the file and the line without
// knowing any files. It is empty for a spec that a program made.
struct Origin {
  // The whole spec's place, as in "job.toml:12".
  std::string place;
  // For each key that was stated, the place of its value or of each item of its list.
  std::map<std::string, std::vector<std::string>> keys = {};

  // The place of a key's value, or the whole spec's if that is not known.
  const std::string& of(const std::string& key, std::size_t item = 0) const {
    const auto found = keys.find(key);
    return found == keys.end() || item >= found->second.size() ? place : found->second[item];
  }

  template <class Archive>
  void serialize(Archive& archive) {
    archive(place, keys);
  }
};

}  // namespace abic
