#include "abic/nuclear/prior_review.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "abic/core/error.h"
#include "abic/core/text.h"
#include "abic/covariance/planned.h"
#include "abic/covariance/prior_product.h"
#include "abic/covariance/prior_spectrum.h"
#include "abic/covariance/projection.h"
#include "abic/nuclear/labels.h"

namespace abic::nuclear {
namespace {

using covariance::BlockFault;
using covariance::Problem;

constexpr double PERCENT = 100;
// A floor that multiplies a prior sd by more than this gets a note.
constexpr double NOTED_WIDENING = 1.1;

std::vector<NamedBlock> named_blocks(const covariance::Repair& repair,
                                     const covariance::ParameterLabels& labels) {
  std::vector<NamedBlock> blocks;
  // A reaction may lie in several sets of correlated parameters. Its worst block comes first.
  std::set<std::pair<std::string, std::string>> seen;
  for (const covariance::RepairedBlock& block : repair.blocks) {
    NamedBlock named{block, reaction_name_at(labels, block.first),
                     reaction_name_at(labels, block.second)};
    if (seen.emplace(named.first_name, named.second_name).second)
      blocks.push_back(std::move(named));
    if (std::ssize(blocks) == LISTED_BLOCKS) break;
  }
  return blocks;
}

// The experiments in use, with the stated Vm added to Ve, so that a projection is their adjustment.
Problem stated_problem(const Problem& whole, std::vector<Index> rows) {
  const covariance::Responses& all = whole.responses;
  Problem part;
  covariance::Responses& responses = part.responses;
  for (const Index i : rows) responses.experiment_names.push_back(all.experiment_names[i]);
  responses.target_names = all.target_names;
  responses.experiment_covariance =
      (all.experiment_covariance + covariance::named_matrix(all, "Vm")).among(rows);
  if (all.residual) responses.residual = (*all.residual)(rows);
  for (Index j = 0; j < all.targets(); ++j) rows.push_back(all.experiments() + j);
  part.sensitivity = whole.sensitivity(rows, Eigen::indexing::all);
  return part;
}

std::vector<TargetOutcome> outcomes_of(const Problem& stated) {
  if (stated.responses.targets() == 0) return {};
  const Index r = stated.responses.experiments();
  Vector variances;
  const Matrix product = covariance::times_prior(stated.sensitivity, *stated.prior, &variances);
  std::vector<TargetOutcome> outcomes;
  for (Index row = r; row < product.rows(); ++row) {
    outcomes.push_back({std::sqrt(product.row(row).dot(stated.sensitivity.row(row))), NAN, NAN});
  }
  const covariance::Responses& responses = stated.responses;
  if (r == 0 || (!responses.residual && responses.experiment_covariance.is_zero())) return outcomes;
  covariance::Projection projection;
  try {
    projection = covariance::project({stated, variances}, product);
  } catch (const InputError&) {
    // An impossible M need not allow an adjustment at all.
    return outcomes;
  }
  const auto& [loadings, remaining] = projection.targets_given_base;
  const Vector whitened =
      projection.base_factor.whiten(stated.responses.residual.value_or(Vector::Constant(r, NAN)));
  for (Index j = 0; j < std::ssize(outcomes); ++j) {
    outcomes[j].shift = loadings.row(j).dot(whitened);
    outcomes[j].sd = std::sqrt(remaining(j, j));
  }
  return outcomes;
}

std::vector<RepairEffect> effects_of(const covariance::Repair& repair, Problem stated) {
  stated.prior = repair.given;
  const std::vector<TargetOutcome> given = outcomes_of(stated);
  stated.prior = repair.repaired;
  const std::vector<TargetOutcome> repaired = outcomes_of(stated);
  std::vector<RepairEffect> effects;
  effects.reserve(given.size());
  for (std::size_t j = 0; j < given.size(); ++j) {
    effects.push_back({stated.responses.target_names[j], given[j], repaired[j]});
  }
  return effects;
}

// Those with faults of their own or, if the fault lies between many, those that change.
std::string blocks_text(const std::vector<NamedBlock>& blocks) {
  std::vector<std::string> names;
  for (const NamedBlock& block : blocks) {
    if (block.fault == BlockFault::none && blocks.front().fault != BlockFault::none) break;
    const bool is_own = block.first_name == block.second_name;
    names.push_back(is_own ? block.first_name : block.first_name + " with " + block.second_name);
  }
  return some_of(names, 8);
}

std::string effect_text(const std::vector<RepairEffect>& effects) {
  if (effects.empty()) return "has no target to affect";
  const RepairEffect& largest = std::ranges::max(effects, {}, [](const RepairEffect& effect) {
    const double change = std::abs(effect.repaired.prior_sd / effect.given.prior_sd - 1);
    if (effect.repaired.prior_sd == effect.given.prior_sd) return 0.0;
    return std::isnan(change) ? HUGE_VAL : change;
  });
  const double given = largest.given.prior_sd;
  return fmt::format("takes the prior sd of \"{}\" from {} to {:.4g}%{}", largest.target,
                     std::isnan(given) ? "none" : fmt::format("{:.4g}%", PERCENT * given),
                     PERCENT * largest.repaired.prior_sd,
                     effects.size() > 1 ? ", the most of any target" : "");
}

// `fate` says who repairs M.
PriorReview review_of(const covariance::Repair& repair, const Problem& problem,
                      const ExperimentChooser& choose, std::string_view fate) {
  PriorReview review;
  if (!repair.blocks.empty()) {
    review.blocks = named_blocks(repair, problem.labels);
    review.effects = effects_of(repair, stated_problem(problem, choose(problem)));
    review.notes.push_back(fmt::format(
        "M is indefinite beyond its rounding, in the blocks of {}. {}, which {}; the job key "
        "repair = false uses M as given",
        blocks_text(review.blocks), fate, effect_text(review.effects)));
  }
  if (repair.largest_screened_set > 0) {
    review.notes.push_back(fmt::format(
        "M has a set of {} correlated parameters, and one of more than {} is not tested as a "
        "whole; its entries and its reactions' own blocks show no fault",
        repair.largest_screened_set, covariance::LARGEST_TESTED_SET));
  }
  return review;
}

std::vector<Index> all_but_planned(const Problem& problem) {
  const std::vector<Index> planned = covariance::planned_experiments(problem.responses);
  std::vector<Index> rows;
  for (Index i = 0; i < problem.responses.experiments(); ++i) {
    if (!std::ranges::binary_search(planned, i)) rows.push_back(i);
  }
  return rows;
}

Vector prior_sds(const Problem& problem) {
  Vector variances;
  covariance::times_prior(problem.sensitivity.topRows(0), *problem.prior, &variances);
  return variances.cwiseMax(0).cwiseSqrt();
}

void apply_noted_floor(Problem& problem, double floor, std::vector<std::string>& notes) {
  const Vector before = prior_sds(problem);
  covariance::apply_floor(problem, floor);
  const Vector after = prior_sds(problem);
  // Rounding alone may give an sd to a parameter that had none.
  const double least = 1e-6 * after.maxCoeff();
  const Eigen::Array<bool, Eigen::Dynamic, 1> is_widened =
      after.array() > NOTED_WIDENING * before.array() &&
      (before.array() > 0 || after.array() > least);
  if (!is_widened.any()) return;
  Index most = 0;
  is_widened.select(after - before, 0).maxCoeff(&most);
  notes.push_back(fmt::format(
      "the floor raises the prior sds of {} parameters by more than {:.0f}%, most of all that of "
      "{}, from {:.3g}% to {:.3g}%",
      is_widened.count(), PERCENT * (NOTED_WIDENING - 1), parameter_name_at(problem.labels, most),
      PERCENT * before[most], PERCENT * after[most]));
}

}  // namespace

PriorReview treat_prior(Problem& problem, const PriorTreatment& treatment,
                        const ExperimentChooser& choose) {
  return with_default_place(problem.responses.origin.place, [&] {
    PriorReview review;
    if (treatment.repairs) {
      const covariance::Repair repair = covariance::repair_prior(problem);
      problem.prior = repair.repaired;
      review = review_of(repair, problem, choose, "It was repaired");
    }
    if (treatment.floor) apply_noted_floor(problem, *treatment.floor, review.notes);
    return review;
  });
}

PriorReview review_library(const Problem& problem) {
  return with_default_place(problem.responses.origin.place, [&] {
    return review_of(covariance::repair_prior(problem), problem, all_but_planned,
                     "It is stored as given, and adjust and study repair it");
  });
}

}  // namespace abic::nuclear
