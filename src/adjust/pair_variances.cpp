#include "abic/adjust/pair_variances.h"

#include <algorithm>

namespace abic::adjust {
namespace {

// Beyond these, summing by pairs would take longer than the adjustment. docs/adjustment.md has
// them.
constexpr Index MOST_LABELLED_RUNS = 20'000;
constexpr Index MOST_UNLABELLED_PARAMETERS = 300;
// A pair takes a number for each target, and is charged so many more for listing and ranking it.
constexpr Index ENTRIES_FOR_A_PAIR = 12;
constexpr Index MOST_ENTRIES = 20'000'000;

// Neighbouring parameters of one reaction.
struct Run {
  Index reaction;
  Index first;
  Index size;
};

// The runs among `size` parameters from `first`, counted from there.
std::vector<Run> runs_of(const ReactionIndex& index, Index first, Index size) {
  std::vector<Run> runs;
  for (Index i = 0; i < size; ++i) {
    const Index reaction = index.of_parameter[first + i];
    if (runs.empty() || runs.back().reaction != reaction) runs.push_back({reaction, i, 0});
    ++runs.back().size;
  }
  return runs;
}

}  // namespace

PairVariances::PairVariances(const ReactionIndex& index, Index targets) : targets_(targets) {
  const Index runs = std::ssize(runs_of(index, 0, std::ssize(index.of_parameter)));
  const Index most_runs = index.has_labels ? MOST_LABELLED_RUNS : MOST_UNLABELLED_PARAMETERS;
  if (runs <= most_runs) partners_.resize(index.reactions());
}

Eigen::Map<Vector> PairVariances::sums_of(Index a, Index b) {
  std::vector<Partner>& partners = partners_[a];
  // Blocks mostly come in order, so a new partner mostly belongs at the end.
  auto found = partners.end();
  if (!partners.empty() && partners.back().reaction >= b) {
    found = std::ranges::lower_bound(partners, b, {}, &Partner::reaction);
  }
  if (found == partners.end() || found->reaction != b) {
    found = partners.insert(found, {b, std::ssize(sums_)});
    sums_.resize(sums_.size() + targets_);
  }
  return {&sums_[found->offset], targets_};
}

void PairVariances::add(const covariance::PriorBlock& block, const MatrixView& g,
                        const ReactionIndex& index) {
  if (partners_.empty() || targets_ == 0) return;
  const Index columns = block.values.cols();
  const std::vector<Run> column_runs = runs_of(index, block.column, columns);
  Matrix terms;
  Vector variance;
  for (const Run& a : runs_of(index, block.row, block.values.rows())) {
    terms.noalias() =
        g.middleCols(block.row + a.first, a.size) * block.values.middleRows(a.first, a.size);
    terms.array() *= g.middleCols(block.column, columns).array();
    for (const Run& b : column_runs) {
      // All that lies above M's diagonal stands for its mirror image too.
      if (block.is_diagonal() && b.first < a.first) continue;
      const double copies = block.is_diagonal() && b.first == a.first ? 1 : 2;
      variance = copies * terms.middleCols(b.first, b.size).rowwise().sum();
      if (variance.isZero(0)) continue;
      sums_of(std::min(a.reaction, b.reaction), std::max(a.reaction, b.reaction)) += variance;
    }
  }
  const Index pairs = std::ssize(sums_) / targets_;
  if (pairs * (targets_ + ENTRIES_FOR_A_PAIR) > MOST_ENTRIES) {
    partners_.clear();
    sums_ = std::vector<double>();
  }
}

PairVariances::Table PairVariances::table() const {
  if (targets_ == 0) return {};
  Table table{{}, Matrix(targets_, std::ssize(sums_) / targets_)};
  table.pairs.reserve(table.variances.cols());
  for (Index a = 0; a < std::ssize(partners_); ++a) {
    for (const Partner& b : partners_[a]) {
      table.variances.col(std::ssize(table.pairs)) = Vector::Map(&sums_[b.offset], targets_);
      table.pairs.emplace_back(a, b.reaction);
    }
  }
  return table;
}

}  // namespace abic::adjust
