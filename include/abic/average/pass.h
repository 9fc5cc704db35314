// One pass over numbered items, shared among the ranks.
#pragma once

#include <functional>
#include <span>
#include <string>

#include "abic/core/matrix.h"
#include "abic/runner/ranks.h"

namespace abic::average {

struct Pass {
  // What the items are, for a progress line.
  std::string unit;
  Index items = 0;
  std::size_t record_size = 0;
  // Fills an item's record, on any rank.
  std::function<void(Index item, std::span<double> record)> describe;
  // Gets the records on the root, in the items' order.
  std::function<void(Index item, std::span<const double> record)> take;
};

// Every rank calls this, and it throws on all of them or on none.
void run_pass(const runner::Ranks& ranks, const Pass& pass);

}  // namespace abic::average
