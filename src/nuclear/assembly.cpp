#include "abic/nuclear/assembly.h"

#include <algorithm>
#include <set>

#include "abic/core/error.h"
#include "abic/core/limits.h"
#include "abic/core/matrix_checks.h"
#include "abic/nuclear/missing.h"

namespace abic::nuclear {
namespace {

std::vector<Reaction> reactions_of(const std::vector<MatchedSystem>& systems,
                                   const CovarianceLibrary& library,
                                   const std::vector<Factor>& earlier) {
  std::set<Reaction> reactions;
  for (const MatchedSystem& system : systems) {
    for (const auto& [reaction, profile] : system.profiles) reactions.insert(reaction);
  }
  // An adjustment has correlated its reactions, so the next one moves them all.
  for (const Factor& factor : earlier) {
    if (library.has(factor.reaction)) reactions.insert(factor.reaction);
  }
  return {reactions.begin(), reactions.end()};
}

Matrix sensitivity_rows(const std::vector<MatchedSystem>& systems,
                        const std::vector<Reaction>& reactions, Index groups,
                        const std::vector<Reaction>& assumed) {
  const Index covered = std::ssize(reactions) * groups, parameters = covered + std::ssize(assumed);
  if (parameters > limits::PARAMETERS ||
      parameters * std::ssize(systems) > limits::MATRIX_ENTRIES) {
    throw InputError(
        "{} systems by {} parameters is above the limit of {} parameters or {} entries",
        systems.size(), parameters, limits::PARAMETERS, limits::MATRIX_ENTRIES);
  }
  Matrix rows = Matrix::Zero(std::ssize(systems), parameters);
  for (Index row = 0; row < rows.rows(); ++row) {
    for (const auto& [reaction, profile] : systems[row].profiles) {
      const Index position = std::ranges::lower_bound(reactions, reaction) - reactions.begin();
      rows.row(row).segment(position * groups, groups) = profile;
    }
    for (const auto& [reaction, sums] : systems[row].uncovered) {
      const auto [first, last] = std::equal_range(assumed.begin(), assumed.end(), reaction);
      if (first != last) rows(row, covered + (first - assumed.begin())) = sums.net;
    }
  }
  return rows;
}

// Makes each block when it is visited, since the tapes hold them more compactly.
class LibraryPrior : public covariance::Prior {
 public:
  LibraryPrior(std::shared_ptr<const CovarianceLibrary> library,
               const std::vector<Reaction>& reactions, Vector assumed_variances)
      : library_(std::move(library)), assumed_variances_(std::move(assumed_variances)) {
    for (const Reaction& reaction : reactions) {
      origins_.emplace(reaction, std::ssize(origins_) * library_->groups());
    }
  }

  void for_each_block(const Visitor& visit) const override {
    for (const auto& pair : library_->pairs()) {
      if (!origins_.contains(pair.first) || !origins_.contains(pair.second)) continue;
      covariance::PriorBlock block{origins_.at(pair.first), origins_.at(pair.second),
                                   library_->relative_covariance(pair)};
      with_place(fmt::format("{}: the block of {} with {}", library_->set_of(pair.first).source,
                             reaction_name(pair.first), reaction_name(pair.second)),
                 [&] {
                   require_finite(block.values);
                   if (block.is_diagonal())
                     block.values = checked_symmetric(std::move(block.values));
                 });
      visit(block);
    }
    // A block for each would be slow to read, and one for all would be large.
    constexpr Index TOGETHER = 64;
    for (Index done = 0; done < assumed_variances_.size(); done += TOGETHER) {
      const Index first = std::ssize(origins_) * library_->groups() + done;
      const Index size = std::min(TOGETHER, assumed_variances_.size() - done);
      visit({first, first, assumed_variances_.segment(done, size).asDiagonal()});
    }
  }

 private:
  std::shared_ptr<const CovarianceLibrary> library_;
  std::map<Reaction, Index> origins_;
  Vector assumed_variances_;
};

}  // namespace

covariance::Problem assemble_problem(const std::vector<MatchedSystem>& systems,
                                     std::shared_ptr<const CovarianceLibrary> library,
                                     double missing_sd, const std::vector<Factor>& earlier) {
  const std::vector<Reaction> reactions = reactions_of(systems, *library, earlier);
  if (reactions.empty()) {
    throw InputError(
        "no sensitivity has a covariance; abic inspect lists the nuclides and reactions of each "
        "file");
  }
  const std::vector<Reaction> assumed = assumed_reactions(systems, missing_sd);
  covariance::Problem problem;
  problem.sensitivity = sensitivity_rows(systems, reactions, library->groups(), assumed);
  covariance::ParameterLabels& labels = problem.labels;
  labels.group_boundaries = library->boundaries();
  const auto add_labels = [&](const Reaction& reaction, Index group) {
    labels.zaid.push_back(reaction.nuclide.zaid);
    labels.isomer.push_back(reaction.nuclide.isomer);
    labels.mt.push_back(reaction.mt);
    labels.group.push_back(group);
    if (!assumed.empty()) labels.is_assumed.push_back(group == 0 ? 1 : 0);
  };
  for (const Reaction& reaction : reactions) {
    for (Index group = 1; group <= library->groups(); ++group) add_labels(reaction, group);
  }
  for (const Reaction& reaction : assumed) add_labels(reaction, 0);
  problem.prior = std::make_shared<LibraryPrior>(
      std::move(library), reactions,
      Vector::Constant(std::ssize(assumed), missing_sd * missing_sd));
  return problem;
}

}  // namespace abic::nuclear
