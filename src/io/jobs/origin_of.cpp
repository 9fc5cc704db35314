#include "abic/io/jobs/origin_of.h"

namespace abic::io {

Origin origin_of(const JobValue& table, const std::vector<std::string_view>& keys) {
  Origin origin{table.place()};
  for (const std::string_view key : keys) {
    const std::optional<JobValue> value = table.find(key);
    if (!value) continue;
    std::vector<std::string>& places = origin.keys[std::string(key)];
    for (const JobValue& item : value->items()) places.push_back(item.place());
    if (places.empty()) places.push_back(value->place());
  }
  return origin;
}

}  // namespace abic::io
