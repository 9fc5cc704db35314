#include "abic/covariance/reaction_index.h"

#include <array>
#include <map>

namespace abic::covariance {

ReactionIndex::ReactionIndex(const Problem& problem)
    : has_labels(!problem.labels.zaid.empty() || !problem.labels.mt.empty()) {
  const ParameterLabels& labels = problem.labels;
  std::map<std::array<std::int64_t, 3>, Index> numbers;
  for (Index j = 0; j < problem.parameters(); ++j) {
    Index reaction = j;
    if (has_labels) {
      const auto at = [&](const auto& label) { return label.empty() ? 0 : label[j]; };
      const std::array key = {at(labels.zaid), at(labels.isomer), at(labels.mt)};
      // A reaction that is new takes the next number.
      reaction = numbers.try_emplace(key, reactions()).first->second;
    }
    if (reaction == reactions()) first_parameter.push_back(j);
    of_parameter.push_back(reaction);
  }
}

}  // namespace abic::covariance
