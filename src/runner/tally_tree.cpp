#include "abic/runner/tally_tree.h"

#include <algorithm>
#include <functional>

namespace abic::runner {
namespace {

void add_to(Tally& sum, const Tally& term) {
  std::transform(sum.begin(), sum.end(), term.begin(), sum.begin(), std::plus<>());
}

}  // namespace

TallyTree::TallyTree(std::int64_t blocks, std::vector<Tally> subtrees)
    : blocks_(blocks), subtrees_(std::move(subtrees)) {}

void TallyTree::append(std::int64_t run_blocks, Tally tally) {
  for (std::int64_t length = run_blocks; (blocks_ & length) != 0; length *= 2) {
    add_to(tally, subtrees_.back());
    subtrees_.pop_back();
  }
  subtrees_.push_back(std::move(tally));
  blocks_ += run_blocks;
}

Tally TallyTree::total(Tally rest) const {
  for (auto subtree = subtrees_.rbegin(); subtree != subtrees_.rend(); ++subtree) {
    add_to(rest, *subtree);
  }
  return rest;
}

}  // namespace abic::runner
