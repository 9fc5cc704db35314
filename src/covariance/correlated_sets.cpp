#include "abic/covariance/correlated_sets.h"

#include <algorithm>
#include <boost/pending/disjoint_sets.hpp>
#include <map>
#include <set>

#include "abic/core/error.h"
#include "abic/core/interruption.h"
#include "abic/core/limits.h"
#include "abic/core/memory.h"

namespace abic::covariance {
namespace {

using DisjointSets = boost::disjoint_sets_with_storage<>;

constexpr Index NO_SET = -1;

// Each parameter's set, and its position there.
struct Membership {
  template <class Set>
  Membership(const std::vector<Set>& sets, Index parameters)
      : set(parameters, NO_SET), position(parameters) {
    for (Index s = 0; s < std::ssize(sets); ++s) {
      for (Index i = 0; i < std::ssize(sets[s].members); ++i) {
        set[sets[s].members[i]] = s;
        position[sets[s].members[i]] = i;
      }
    }
  }

  std::vector<Index> set, position;
};

void join_correlated(const PriorBlock& block, DisjointSets& sets) {
  // The root that each column had when last seen spares most entries a search.
  const Index columns = block.values.cols();
  std::vector<Index> seen_leaders(columns, NO_SET);
  for (Index i = 0; i < block.values.rows(); ++i) {
    auto leader = static_cast<Index>(sets.find_set(block.row + i));
    const double* const row = block.values.row(i).data();
    for (Index j = block.is_diagonal() ? i + 1 : 0; j < columns; ++j) {
      if (seen_leaders[j] == leader || row[j] == 0) continue;
      sets.union_set(block.column + j, leader);
      leader = static_cast<Index>(sets.find_set(leader));
      seen_leaders[j] = leader;
    }
  }
}

// Asks for memory in steps, since asking costs more than a small set does.
class Allowance {
 public:
  Matrix take(Index order) {
    constexpr Index STEP = 16'000'000;
    const Index entries = order * order;
    held_ += entries;
    if (held_ > limits::MATRIX_ENTRIES) {
      throw InputError(
          "/prior_covariance: to check or repair its sets of correlated parameters would take {} "
          "entries at once, above the limit of {}; the job key repair = false uses M as given",
          held_, limits::MATRIX_ENTRIES);
    }
    if (held_ > allowed_ + STEP) {
      // Whoever is given a part makes one more matrix of its size.
      require_memory(static_cast<double>(2 * entries + STEP) * sizeof(double),
                     "checking M, which the job key repair = false leaves out,");
      allowed_ = held_;
    }
    return Matrix::Zero(order, order);
  }

  void give_back(Index order) { held_ -= order * order; }

 private:
  Index held_ = 0, allowed_ = 0;
};

class PriorWithReplacedSets : public Prior {
 public:
  PriorWithReplacedSets(std::shared_ptr<const Prior> given, Index parameters,
                        std::vector<ReplacedSet> sets)
      : given_(std::move(given)), sets_(std::move(sets)), membership_(sets_, parameters) {}

  void for_each_block(const Visitor& visit) const override {
    std::vector<Extent> covered;
    given_->for_each_block([&](const PriorBlock& block) {
      const Span rows{block.row, block.row + block.values.rows()};
      const Span columns{block.column, block.column + block.values.cols()};
      if (!has_members(rows) || !has_members(columns)) return visit(block);
      covered.emplace_back(rows, columns);
      PriorBlock replaced = block;
      overwrite(replaced);
      visit(replaced);
    });
    for (const auto& [rows, columns] : uncovered(covered)) {
      PriorBlock block{rows.first, columns.first,
                       Matrix::Zero(rows.second - rows.first, columns.second - columns.first)};
      overwrite(block);
      if (!block.values.isZero(0)) visit(block);
    }
  }

 private:
  // The first parameter, and one past the last.
  using Span = std::pair<Index, Index>;
  using Extent = std::pair<Span, Span>;

  bool has_members(Span span) const {
    const auto sets = membership_.set.begin();
    return std::any_of(sets + span.first, sets + span.second, [](Index s) { return s != NO_SET; });
  }

  void overwrite(PriorBlock& block) const {
    const auto& [set_of, position] = membership_;
    for (Index i = 0; i < block.values.rows(); ++i) {
      const Index set = set_of[block.row + i];
      if (set == NO_SET) continue;
      const auto row = sets_[set].covariance.row(position[block.row + i]);
      for (Index j = 0; j < block.values.cols(); ++j) {
        if (set_of[block.column + j] == set) block.values(i, j) = row[position[block.column + j]];
      }
    }
  }

  // Where a set has entries, but the given M no block. The blocks' edges cut M into cells, each of
  // which a block covers either wholly or not at all.
  std::set<Extent> uncovered(const std::vector<Extent>& covered) const {
    std::set<Index> edges;
    for (const auto& [rows, columns] : covered) {
      edges.insert({rows.first, rows.second, columns.first, columns.second});
    }
    const auto span_from = [](auto edge) { return Span(*edge, *std::next(edge)); };
    std::set<Extent> cells;
    for (const ReplacedSet& set : sets_) {
      std::set<Span> spans;
      for (const Index member : set.members) {
        spans.insert(span_from(std::prev(edges.upper_bound(member))));
      }
      for (auto rows = spans.begin(); rows != spans.end(); ++rows) {
        for (auto columns = std::next(rows); columns != spans.end(); ++columns) {
          cells.emplace(*rows, *columns);
        }
      }
    }
    for (const auto& [rows, columns] : covered) {
      for (auto row = edges.find(rows.first); *row < rows.second; ++row) {
        for (auto column = edges.find(columns.first); *column < columns.second; ++column) {
          cells.erase({span_from(row), span_from(column)});
        }
      }
    }
    return cells;
  }

  std::shared_ptr<const Prior> given_;
  std::vector<ReplacedSet> sets_;
  Membership membership_;
};

}  // namespace

PriorStructure structure_of(const Prior& prior, Index parameters) {
  PriorStructure structure{Vector::Zero(parameters), {}};
  DisjointSets joined(parameters);
  std::vector<Index> last_block(parameters, 0);
  Index blocks = 0;
  prior.for_each_block([&](const PriorBlock& block) {
    const Index height = block.values.rows();
    if (block.is_diagonal())
      structure.variances.segment(block.row, height) = block.values.diagonal();
    join_correlated(block, joined);
    std::fill_n(last_block.begin() + block.row, height, blocks++);
  });

  std::vector<Index> sizes(parameters, 0), set_of_leader(parameters, NO_SET);
  for (Index j = 0; j < parameters; ++j) ++sizes[joined.find_set(j)];
  for (Index j = 0; j < parameters; ++j) {
    const auto leader = joined.find_set(j);
    if (sizes[leader] == 1 && structure.variances[j] >= 0) continue;
    if (set_of_leader[leader] == NO_SET) {
      set_of_leader[leader] = std::ssize(structure.sets);
      structure.sets.emplace_back().members.reserve(sizes[leader]);
    }
    CorrelatedSet& set = structure.sets[set_of_leader[leader]];
    set.members.push_back(j);
    set.last_block = std::max(set.last_block, last_block[j]);
  }
  return structure;
}

void for_each_set(const Prior& prior, Index parameters, const std::vector<CorrelatedSet>& sets,
                  const std::function<void(Index, Matrix)>& visit) {
  if (sets.empty()) return;
  const Membership membership(sets, parameters);
  std::multimap<Index, Index> ending_at;
  for (Index s = 0; s < std::ssize(sets); ++s) ending_at.emplace(sets[s].last_block, s);
  std::vector<Matrix> parts(sets.size());
  Allowance allowance;
  const auto part_of = [&](Index set) -> Matrix& {
    if (parts[set].size() == 0) parts[set] = allowance.take(std::ssize(sets[set].members));
    return parts[set];
  };

  Index blocks = 0;
  prior.for_each_block([&](const PriorBlock& block) {
    const Index* const set_of_column = membership.set.data() + block.column;
    const Index* const position = membership.position.data() + block.column;
    for (Index i = 0; i < block.values.rows(); ++i) {
      const Index set = membership.set[block.row + i];
      if (set == NO_SET) continue;
      auto row = part_of(set).row(membership.position[block.row + i]);
      for (Index j = block.is_diagonal() ? i : 0; j < block.values.cols(); ++j) {
        if (set_of_column[j] == set) row[position[j]] = block.values(i, j);
      }
    }
    for (auto [ended, last] = ending_at.equal_range(blocks++); ended != last; ++ended) {
      throw_if_stopped();
      Matrix part = std::move(part_of(ended->second));
      allowance.give_back(part.rows());
      part.triangularView<Eigen::StrictlyLower>() = part.transpose();
      visit(ended->second, std::move(part));
    }
  });
}

std::shared_ptr<const Prior> with_replaced_sets(std::shared_ptr<const Prior> prior,
                                                Index parameters, std::vector<ReplacedSet> sets) {
  return std::make_shared<PriorWithReplacedSets>(std::move(prior), parameters, std::move(sets));
}

}  // namespace abic::covariance
