#include "abic/nuclear/adjusted_data.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "abic/core/error.h"
#include "abic/core/text.h"
#include "abic/covariance/nearest_correlation.h"
#include "abic/nuclear/labels.h"

namespace abic::nuclear {
namespace {

// The parameter's reaction and energies, with the factor 1.
Factor range_of(const covariance::ParameterLabels& labels, Index parameter) {
  Factor range{reaction_at(labels, parameter)};
  const int group = label_at(labels.group, parameter);
  if (group >= 1 && group < labels.group_boundaries.size()) {
    range.lower = labels.group_boundaries[group - 1];
    range.upper = labels.group_boundaries[group];
  }
  return range;
}

// The factor of all that a parameter stands for, less 1. It marks the rows that it takes.
double shift_of(const covariance::ParameterLabels& labels, Index parameter, const Factors& factors,
                const Steps& steps, std::vector<bool>& is_used) {
  const Factor range = range_of(labels, parameter);
  const Vector& edges = labels.group_boundaries;
  const double lower = std::max(range.lower, edges[0]) * (1 + covariance::STORED_ROUNDING);
  const double upper =
      std::min(range.upper, edges[edges.size() - 1]) * (1 - covariance::STORED_ROUNDING);
  std::optional<double> factor;
  for (Index i = std::ranges::upper_bound(steps.edges, lower) - steps.edges.begin() - 1;
       !factor || steps.edges[i] < upper; ++i) {
    const Index row = steps.rows[i];
    const double value = row == Steps::NO_ROW ? 1 : factors.rows()[row].value;
    if (factor.value_or(value) != value) {
      throw InputError(
          "the factor of {} changes at {:g} eV, but it is one parameter; list covariances of that "
          "reaction on the factors' groups",
          parameter_name_at(labels, parameter), steps.edges[i]);
    }
    factor = value;
    if (row != Steps::NO_ROW) is_used[row] = true;
  }
  return *factor - 1;
}

}  // namespace

std::vector<Factor> factor_rows(const AdjustedData& data) {
  const Vector& earlier = data.library.earlier_shift;
  std::vector<Factor> rows;
  for (Index j = 0; j < data.shift.size(); ++j) {
    rows.push_back(range_of(data.labels, j));
    rows.back().value += data.shift[j] + (earlier.size() > 0 ? earlier[j] : 0);
  }
  return rows;
}

Factors factors_of(const AdjustedData& data) {
  const covariance::ParameterLabels& labels = data.labels;
  if (labels.zaid.empty() || labels.mt.empty() || labels.group.empty() ||
      labels.group_boundaries.size() == 0) {
    throw InputError::at(data.place,
                         "only its factors can be exported, since its problem lacks one of "
                         "/parameters/zaid, mt and group, or /group_boundaries");
  }
  return with_place(data.place, [&] {
    return Factors(factor_rows(data), lumps_of(data.library),
                   [](Index j) { return fmt::format("parameter [{}]", j); });
  });
}

Lumps lumps_of(const covariance::LibraryRecord& record) {
  Lumps lumps;
  for (Index i = 0; i < std::ssize(record.holder); ++i) {
    const Nuclide nuclide{label_at(record.zaid, i), label_at(record.isomer, i)};
    const int holder = label_at(record.holder, i);
    if (is_lump(holder)) lumps[{nuclide, label_at(record.mt, i)}] = holder;
  }
  return lumps;
}

covariance::LibraryRecord record_of(const CovarianceLibrary& library,
                                    const covariance::ParameterLabels& labels) {
  covariance::LibraryRecord record;
  record.group_values.setConstant(std::ssize(labels.group), std::nan(""));
  for (Index j = 0; j < std::ssize(labels.group); ++j) {
    if (labels.group[j] != 1) continue;
    const Reaction holder = reaction_at(labels, j);
    if (const Vector* values = library.group_values(holder)) {
      record.group_values.segment(j, values->size()) = *values;
    }
    const auto add = [&](int member) {
      record.zaid.push_back(holder.nuclide.zaid);
      record.isomer.push_back(holder.nuclide.isomer);
      record.mt.push_back(member);
      record.holder.push_back(holder.mt);
    };
    if (holder.mt == mt::NU_TOTAL && library.is_prompt(holder)) add(mt::NU_PROMPT);
    for (int member = 1; is_lump(holder.mt) && member <= mt::LAST_PART; ++member) {
      if (member != holder.mt && library.holder_of({holder.nuclide, member}) == holder) add(member);
    }
  }
  return record;
}

Vector start_from(const Factors& factors, covariance::Problem& problem,
                  std::vector<std::string>& notes) {
  const covariance::ParameterLabels& labels = problem.labels;
  Vector shift(problem.parameters());
  std::vector<bool> is_used(factors.rows().size());
  Steps steps;
  for (Index j = 0; j < shift.size(); ++j) {
    const Reaction reaction = reaction_at(labels, j);
    if (j == 0 || reaction != reaction_at(labels, j - 1)) steps = factors.steps_of(reaction);
    shift[j] = shift_of(labels, j, factors, steps, is_used);
  }
  std::set<std::string> unused;
  for (std::size_t row = 0; row < is_used.size(); ++row) {
    const Factor& factor = factors.rows()[row];
    if (!is_used[row] && factor.value != 1) unused.insert(reaction_name(factor.reaction));
  }
  if (!unused.empty()) {
    notes.push_back(fmt::format(
        "the factors of {} are of no parameter here, so they move no calculated value and will not "
        "be exported again",
        some_of({unused.begin(), unused.end()}, 5)));
  }

  covariance::Responses& responses = problem.responses;
  const Vector moves = problem.sensitivity * shift;
  if (responses.residual) *responses.residual -= moves.head(responses.experiments());
  // A target's shift and sds are relative to its calculated value, and so to the new one.
  for (Index j = 0; j < responses.targets(); ++j) {
    const double ratio = 1 + moves[responses.experiments() + j];
    problem.sensitivity.row(responses.experiments() + j) /= ratio;
    if (responses.target_calculated) (*responses.target_calculated)[j] *= ratio;
    if (responses.target_method_sd.size() > 0) responses.target_method_sd[j] /= std::abs(ratio);
  }
  return shift;
}

}  // namespace abic::nuclear
