#include "abic/covariance/repair.h"

#include <algorithm>
#include <map>
#include <optional>
#include <tuple>

#include "abic/core/interruption.h"
#include "abic/core/linalg.h"
#include "abic/core/memory.h"
#include "abic/core/progress.h"
#include "abic/covariance/correlated_sets.h"
#include "abic/covariance/nearest_correlation.h"
#include "abic/covariance/observed_prior.h"
#include "abic/covariance/reaction_index.h"

namespace abic::covariance {
namespace {

// An M of so few entries is kept from the first pass, so that testing it reads nothing twice.
constexpr Index KEPT_ENTRIES = 2'000'000;
// A screened set is tested in pieces of whole reactions, of about so many parameters.
constexpr Index PIECE = 500;
// A block with no fault is named if one of its correlations changes by this much.
constexpr double NAMED_CHANGE = 0.01;
// The matrices of a set's size that its repair holds at once, LAPACK's too.
constexpr double WORKING_MATRICES = 12;

// A parameter with no variance gets a row of the identity.
Matrix correlations_in(const Matrix& covariance) {
  Matrix correlation = correlation_of(covariance);
  correlation.diagonal().setOnes();
  return correlation;
}

// In a set, every parameter has a covariance or a negative variance, so each needs a positive one.
bool is_covariance(const Matrix& of_set) {
  return of_set.diagonal().minCoeff() > 0 && is_possible(correlation_of(of_set));
}

// The positions in `members` of each reaction's parameters.
std::vector<Part> parts_by_reaction(const std::vector<Index>& members, const ReactionIndex& index) {
  std::map<Index, Part> by_reaction;
  for (Index i = 0; i < std::ssize(members); ++i) {
    by_reaction[index.of_parameter[members[i]]].push_back(i);
  }
  std::vector<Part> parts;
  parts.reserve(by_reaction.size());
  for (auto& [reaction, part] : by_reaction) parts.push_back(std::move(part));
  return parts;
}

// Repairs one set's part of M.
class SetRepair {
 public:
  SetRepair(const std::vector<Index>& members, const Matrix& covariance, const ReactionIndex& index)
      : members_(members),
        covariance_(covariance),
        parts_(parts_by_reaction(members, index)),
        given_(correlations_in(covariance)),
        mended_(given_) {
    for (const Part& part : parts_) own_faults_.push_back(mend_own_block(part));
    repaired_ = is_possible(mended_) ? mended_ : nearest_correlation(mended_, parts_);
  }

  // An entry whose correlation is unchanged keeps its bits.
  Matrix covariance() const {
    const Vector sd = covariance_.diagonal().cwiseMax(0).cwiseSqrt();
    return Matrix::NullaryExpr(sd.size(), sd.size(), [&](Index i, Index j) {
      if (sd[i] == 0 || sd[j] == 0) return 0.0;
      return repaired_(i, j) == given_(i, j) ? covariance_(i, j) : sd[i] * sd[j] * repaired_(i, j);
    });
  }

  void name_blocks(std::vector<RepairedBlock>& named) const {
    const std::size_t earlier = named.size();
    RepairedBlock most_changed;
    for (std::size_t a = 0; a < parts_.size(); ++a) {
      throw_if_stopped();
      for (std::size_t b = a; b < parts_.size(); ++b) {
        const RepairedBlock block = block_of(a, b);
        if (block.largest_change > most_changed.largest_change) most_changed = block;
        if (block.fault == BlockFault::none && block.largest_change < NAMED_CHANGE) continue;
        named.push_back(block);
      }
    }
    if (named.size() == earlier) named.push_back(most_changed);
  }

 private:
  BlockFault mend_own_block(const Part& part) {
    const Matrix own = given_(part, part);
    const bool is_sound = is_possible(own);
    if (!is_sound) {
      std::vector<Part> variances;
      for (Index i = 0; i < own.rows(); ++i) variances.push_back({i});
      mended_(part, part) = nearest_correlation(own, variances);
    }
    const double least_variance = covariance_.diagonal()(part).minCoeff();
    if (least_variance < 0) return BlockFault::negative_variance;
    if (!is_sound) return BlockFault::correlations;
    return least_variance == 0 ? BlockFault::covariance_without_variance : BlockFault::none;
  }

  RepairedBlock block_of(std::size_t a, std::size_t b) const {
    const Part &rows = parts_[a], &columns = parts_[b];
    RepairedBlock block{members_[rows.front()], members_[columns.front()]};
    for (const Index i : rows) {
      for (const Index j : columns) {
        if (i == j) continue;
        const double given = given_(i, j);
        block.largest_correlation = std::max(block.largest_correlation, std::abs(given));
        block.largest_change = std::max(block.largest_change, std::abs(repaired_(i, j) - given));
      }
    }
    if (a == b) {
      block.fault = own_faults_[a];
    } else if (block.largest_correlation > 0 && block.largest_change > 0) {
      Part both = rows;
      both.insert(both.end(), columns.begin(), columns.end());
      if (!is_possible(mended_(both, both))) block.fault = BlockFault::correlations;
    }
    return block;
  }

  const std::vector<Index>& members_;
  const Matrix& covariance_;
  std::vector<Part> parts_;
  std::vector<BlockFault> own_faults_;
  // The correlations as given, with possible own blocks, and possible as a whole.
  Matrix given_, mended_, repaired_;
};

std::vector<CorrelatedSet> pieces_of(const CorrelatedSet& set, const ReactionIndex& index) {
  std::vector<CorrelatedSet> pieces;
  for (const Part& part : parts_by_reaction(set.members, index)) {
    const bool is_kept_whole = std::ssize(part) <= LARGEST_TESTED_SET;
    for (const Index i : part) {
      const bool may_cut = i == part.front() || !is_kept_whole;
      if (pieces.empty() || (may_cut && std::ssize(pieces.back().members) >= PIECE)) {
        pieces.push_back({{}, set.last_block});
      }
      pieces.back().members.push_back(set.members[i]);
    }
  }
  for (CorrelatedSet& piece : pieces) std::ranges::sort(piece.members);
  return pieces;
}

class PriorRepair {
 public:
  explicit PriorRepair(const Problem& problem) : problem_(problem) {
    repair_.given = problem.prior;
  }

  Repair run() && {
    PriorStructure structure = first_pass();
    std::vector<CorrelatedSet> tested, large;
    for (CorrelatedSet& set : structure.sets) {
      (std::ssize(set.members) > LARGEST_TESTED_SET ? large : tested).push_back(std::move(set));
    }
    for (CorrelatedSet& set : screen(std::move(large), structure.variances)) {
      tested.push_back(std::move(set));
    }
    test_and_repair(tested);
    std::ranges::sort(repair_.blocks, {}, [](const RepairedBlock& block) {
      return std::tuple(block.fault == BlockFault::none, -block.largest_change, block.first,
                        block.second);
    });
    repair_.repaired = replaced_.empty() ? repair_.given
                                         : with_replaced_sets(repair_.given, problem_.parameters(),
                                                              std::move(replaced_));
    return std::move(repair_);
  }

 private:
  PriorStructure first_pass() {
    const Prior& prior = *problem_.prior;
    if (dynamic_cast<const PriorInMemory*>(&prior) != nullptr) {
      return structure_of(prior, problem_.parameters());
    }
    std::vector<PriorBlock> kept;
    Index entries = 0;
    const ObservedPrior observed(prior, [&](const PriorBlock& block) {
      entries += block.values.size();
      entries <= KEPT_ENTRIES ? kept.push_back(block) : kept.clear();
    });
    PriorStructure structure = structure_of(observed, problem_.parameters());
    if (entries <= KEPT_ENTRIES) repair_.given = std::make_shared<PriorInMemory>(std::move(kept));
    return structure;
  }

  // The sets that show a fault.
  std::vector<CorrelatedSet> screen(std::vector<CorrelatedSet> sets, const Vector& variances) {
    if (sets.empty()) return {};
    std::vector<CorrelatedSet> pieces;
    for (const CorrelatedSet& set : sets) {
      std::ranges::move(pieces_of(set, index()), std::back_inserter(pieces));
    }
    const Eigen::RowVectorXd sd = variances.cwiseMax(0).cwiseSqrt();
    std::vector<bool> is_suspect(sd.size());
    const ObservedPrior observed(*repair_.given, [&](const PriorBlock& block) {
      const auto column_sd = sd.segment(block.column, block.values.cols());
      for (Index i = 0; i < block.values.rows(); ++i) {
        const auto bounds = LARGEST_ROUNDED_CORRELATION * sd[block.row + i] * column_sd;
        if ((block.values.row(i).cwiseAbs() - bounds).maxCoeff() > 0) {
          is_suspect[block.row + i] = true;
        }
      }
    });
    for_each_set(observed, problem_.parameters(), pieces, [&](Index piece, const Matrix& part) {
      if (!is_covariance(part)) is_suspect[pieces[piece].members.front()] = true;
    });
    std::erase_if(sets, [&](const CorrelatedSet& set) {
      if (std::ranges::any_of(set.members, [&](Index j) { return is_suspect[j]; })) return false;
      repair_.largest_screened_set =
          std::max(repair_.largest_screened_set, std::ssize(set.members));
      return true;
    });
    return sets;
  }

  void test_and_repair(const std::vector<CorrelatedSet>& sets) {
    Stage stage({"parts of M tested", std::ssize(sets)});
    Index done = 0;
    for_each_set(*repair_.given, problem_.parameters(), sets, [&](Index s, const Matrix& part) {
      stage.reach(done++);
      if (!is_covariance(part)) repair_set(sets[s].members, part);
    });
  }

  void repair_set(const std::vector<Index>& members, const Matrix& covariance) {
    require_memory(WORKING_MATRICES * static_cast<double>(covariance.size()) * sizeof(double),
                   "repairing M, which the job key repair = false leaves out,");
    const SetRepair repair(members, covariance, index());
    replaced_.push_back({members, repair.covariance()});
    repair.name_blocks(repair_.blocks);
  }

  // Most problems never need it.
  const ReactionIndex& index() {
    if (!index_) index_.emplace(problem_);
    return *index_;
  }

  const Problem& problem_;
  std::optional<ReactionIndex> index_;
  std::vector<ReplacedSet> replaced_;
  Repair repair_;
};

}  // namespace

Repair repair_prior(const Problem& problem) {
  return PriorRepair(problem).run();
}

}  // namespace abic::covariance
