#include "abic/covariance/planned.h"

#include <algorithm>
#include <cmath>

#include "abic/core/error.h"
#include "abic/core/text.h"

namespace abic::covariance {

std::vector<Index> planned_experiments(const Responses& responses) {
  std::vector<Index> planned;
  for (Index i = 0; responses.residual && i < responses.experiments(); ++i) {
    if (std::isnan((*responses.residual)[i])) planned.push_back(i);
  }
  return planned;
}

std::vector<std::string> planned_names(const Responses& responses) {
  std::vector<std::string> names;
  for (const Index i : planned_experiments(responses)) {
    names.push_back(responses.experiment_names[i]);
  }
  return names;
}

Vector known_residual(const Responses& responses) {
  const Vector& residual = responses.residual.value();
  return residual.array().isNaN().select(0, residual);
}

void require_planned(const Responses& responses, const std::vector<std::string>& names) {
  for (const Index i : planned_experiments(responses)) {
    if (std::ranges::count(names, responses.experiment_names[i]) > 0) continue;
    throw InputError::at(responses.place_of("residual"),
                         "entry [{}] is NaN, not a finite number; if \"{}\" is not yet measured, "
                         "list it in /planned_names",
                         i, responses.experiment_names[i]);
  }
  const std::vector<std::string> planned = planned_names(responses);
  for (const std::string& name : names) {
    if (std::ranges::count(planned, name) > 0) continue;
    throw InputError::at(responses.place_of("planned_names"),
                         "\"{}\" is not an experiment whose residual is NaN", name);
  }
}

std::optional<std::string> note_on_planned(const Responses& responses) {
  constexpr std::size_t NAMED = 10;
  const std::vector<std::string> names = planned_names(responses);
  if (names.empty()) return std::nullopt;
  return fmt::format("no measurement is given for {}, which {} taken as planned, and not fitted",
                     some_of(names, NAMED, "\""), names.size() > 1 ? "are" : "is");
}

}  // namespace abic::covariance
