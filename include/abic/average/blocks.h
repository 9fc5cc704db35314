// Splits things into blocks that are independent of each other.
#pragma once

#include <vector>

#include "abic/core/matrix.h"

namespace abic::average {

// Two of `count` things are in one block if a chain of links joins them. The blocks, and the
// members of each, are in rising order.
template <class AreLinked>
std::vector<std::vector<Index>> linked_blocks(Index count, const AreLinked& are_linked) {
  std::vector<std::vector<Index>> blocks;
  std::vector<Index> block_of(count, -1);
  for (Index first = 0; first < count; ++first) {
    if (block_of[first] < 0) {
      block_of[first] = std::ssize(blocks);
      blocks.emplace_back();
      for (std::vector<Index> open = {first}; !open.empty();) {
        const Index member = open.back();
        open.pop_back();
        for (Index other = first + 1; other < count; ++other) {
          if (block_of[other] >= 0 || !are_linked(member, other)) continue;
          block_of[other] = block_of[first];
          open.push_back(other);
        }
      }
    }
    blocks[block_of[first]].push_back(first);
  }
  return blocks;
}

}  // namespace abic::average
