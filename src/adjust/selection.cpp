#include "abic/adjust/selection.h"

#include <fnmatch.h>

#include <algorithm>
#include <limits>

#include "abic/adjust/propagation.h"
#include "abic/core/error.h"
#include "abic/covariance/planned.h"

namespace abic::adjust {
namespace {

using covariance::Responses;
// A flag for each experiment.
using Flags = Eigen::Array<bool, Eigen::Dynamic, 1>;

Flags matching(const std::string& pattern, const std::vector<std::string>& labels) {
  const bool is_exact = std::ranges::count(labels, pattern) > 0;
  Flags flags(labels.size());
  std::ranges::transform(labels, flags.begin(), [&](const std::string& label) {
    if (is_exact) return label == pattern;
    return fnmatch(pattern.c_str(), label.c_str(), FNM_CASEFOLD | FNM_NOESCAPE) == 0;
  });
  return flags;
}

// The errors below read on from the key, which is "include" or "exclude".

Flags by_name(const std::string& pattern, const Responses& responses) {
  Flags flags = matching(pattern, responses.experiment_names);
  if (flags.any()) return flags;
  const bool is_group = matching(pattern, responses.experiment_groups).any();
  throw InputError(
      "names \"{}\", which is no experiment of the problem{}", pattern,
      is_group ? fmt::format("; for a group write {{ group = \"{}\" }}", pattern) : "");
}

Flags by_group(const std::string& pattern, const Responses& responses) {
  Flags flags = matching(pattern, responses.experiment_groups);
  if (flags.any()) return flags;
  throw InputError("names the group \"{}\", {}", pattern,
                   flags.size() > 0 ? "which no experiment has" : "but the problem has no groups");
}

Flags by_similarity(const Choice& choice, const Responses& responses, const Matrix& ck) {
  const Flags targets = matching(choice.target.value_or("*"), responses.target_names);
  if (!targets.any()) {
    throw InputError("needs the c_k to {}, and the problem has no such target",
                     choice.target ? fmt::format("\"{}\"", *choice.target) : "a target");
  }
  Vector largest = Vector::Constant(ck.rows(), -std::numeric_limits<double>::infinity());
  for (Index j = 0; j < ck.cols(); ++j) {
    if (targets[j]) largest = (ck.col(j).array() > largest.array()).select(ck.col(j), largest);
  }
  Flags flags = largest.array() >= choice.min_ck.value();
  if (flags.any()) return flags;
  throw InputError("asks for a c_k of {:g} or more, but the largest is {:.4f}", *choice.min_ck,
                   largest.maxCoeff());
}

Flags chosen_by(const Choice& choice, const Responses& responses, const Matrix& ck) {
  Flags flags = Flags::Constant(responses.experiments(), true);
  if (choice.name) flags = flags && by_name(*choice.name, responses);
  if (choice.group) flags = flags && by_group(*choice.group, responses);
  if (choice.min_ck) flags = flags && by_similarity(choice, responses, ck);
  if (!flags.any()) throw InputError("has conditions that no one experiment meets");
  return flags;
}

bool needs_ck(const Selection& selection) {
  const auto has_cut = [](const Choice& choice) { return choice.min_ck.has_value(); };
  return std::ranges::any_of(selection.include, has_cut) ||
         std::ranges::any_of(selection.exclude, has_cut);
}

std::vector<Index> selected(const Selection& selection, const Responses& responses,
                            const Matrix& ck) {
  const Index r = responses.experiments();
  const auto of_any = [&](const std::vector<Choice>& choices, const std::string& key) {
    Flags flags = Flags::Constant(r, false);
    for (std::size_t i = 0; i < choices.size(); ++i) {
      try {
        flags = flags || chosen_by(choices[i], responses, ck);
      } catch (const InputError& error) {
        throw InputError::at(selection.origin.of(key, i), "\"{}\" {}", key, error.cause());
      }
    }
    return flags;
  };
  Flags flags = !of_any(selection.exclude, "exclude");
  if (!selection.include.empty()) flags = flags && of_any(selection.include, "include");
  const std::vector<Index> planned = covariance::planned_experiments(responses);
  for (const Index i : planned) flags[i] = false;
  std::vector<Index> positions;
  for (Index i = 0; i < r; ++i) {
    if (flags[i]) positions.push_back(i);
  }
  if (!positions.empty() || r == 0) return positions;
  throw InputError::at(selection.origin.of("exclude"), "every experiment is excluded{}",
                       planned.empty() ? "" : " or planned");
}

}  // namespace

std::vector<Index> selected_experiments(const Selection& selection,
                                        const covariance::Projection& projection) {
  return selected(selection, projection.responses,
                  needs_ck(selection) ? similarity_ck(projection) : Matrix());
}

std::vector<Index> selected_experiments(const Selection& selection,
                                        const covariance::Problem& problem) {
  if (needs_ck(selection)) return selected_experiments(selection, covariance::project(problem));
  return selected(selection, problem.responses, Matrix());
}

}  // namespace abic::adjust
