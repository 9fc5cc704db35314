#include "abic/nuclear/labels.h"

#include <fmt/format.h>

namespace abic::nuclear {

int label_at(const std::vector<std::int64_t>& label, Index parameter) {
  return label.empty() ? 0 : static_cast<int>(label[parameter]);
}

Reaction reaction_at(const covariance::ParameterLabels& labels, Index parameter) {
  return {{label_at(labels.zaid, parameter), label_at(labels.isomer, parameter)},
          label_at(labels.mt, parameter)};
}

std::string reaction_name_at(const covariance::ParameterLabels& labels, Index parameter) {
  const Reaction reaction = reaction_at(labels, parameter);
  const bool has_zaid = !labels.zaid.empty(), has_mt = !labels.mt.empty();
  if (has_zaid && has_mt) return reaction_name(reaction);
  if (has_zaid) return nuclide_name(reaction.nuclide);
  if (has_mt) return fmt::format("MT {}", reaction.mt);
  if (!labels.names.empty()) return labels.names[parameter];
  return fmt::format("parameter {}", parameter + 1);
}

std::string parameter_name_at(const covariance::ParameterLabels& labels, Index parameter) {
  const std::string name = reaction_name_at(labels, parameter);
  const int group = label_at(labels.group, parameter);
  return group == 0 ? name : fmt::format("{} in group {}", name, group);
}

}  // namespace abic::nuclear
