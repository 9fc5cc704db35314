#include "abic/robust/schedule.h"

#include <algorithm>
#include <cmath>
#include <set>

namespace abic::robust {
namespace {

using Lists = std::vector<std::vector<Index>>;

// A sweep over a block costs the cube of its size. There are few blocks of offsets.
constexpr Index ONE_BLOCK = 128, LARGEST_BLOCK = 64, LARGEST_OFFSET_BLOCK = 160;
// A draw's factorisation costs about a sweep for every so many effects.
constexpr Index EFFECTS_A_SWEEP = 400;
constexpr Index LOW_RANK_SWEEPS = 2;
constexpr double MOST_SMALL_DRAWS = 256;

// Joins the lists into blocks. Only a list longer than a block is split, into equal pieces.
Lists packed(const Lists& lists, Index largest) {
  Lists blocks;
  for (const std::vector<Index>& list : lists) {
    const Index size = std::ssize(list), pieces = (size + largest - 1) / largest;
    for (Index piece = 0; piece < pieces; ++piece) {
      const auto from = list.begin() + size * piece / pieces;
      const auto to = list.begin() + size * (piece + 1) / pieces;
      if (blocks.empty() || std::ssize(blocks.back()) + (to - from) > largest) {
        blocks.emplace_back();
      }
      blocks.back().insert(blocks.back().end(), from, to);
    }
  }
  return blocks;
}

// Every effect once, with those of a group together.
Lists related_effects(const Terms& terms) {
  Lists lists;
  for (const Kind& kind : terms.kinds) {
    if (kind.common_effect) {
      lists.push_back({*kind.common_effect});
    } else {
      lists.push_back(terms.terms[kind.scatter_term].effects);
    }
  }
  for (const Group& group : terms.groups) {
    lists.push_back(terms.members(group));
    lists.back().push_back(group.offset_effect);
  }
  return lists;
}

Lists offsets_of(const Terms& terms) {
  Lists lists;
  for (const Kind& kind : terms.kinds) {
    if (kind.series_term) lists.push_back(terms.terms[*kind.series_term].effects);
  }
  return lists;
}

// Appends a block for each list, and returns the terms that lie in several of these.
std::vector<SpanningTerm> add_blocks(const Terms& terms, const Lists& lists, Schedule& schedule) {
  constexpr Index NONE = -1;
  std::vector<Index> block_of(terms.effects.size(), NONE), position_of(terms.effects.size());
  for (const std::vector<Index>& list : lists) {
    for (Index i = 0; i < std::ssize(list); ++i) {
      block_of[list[i]] = std::ssize(schedule.blocks);
      position_of[list[i]] = i;
    }
    schedule.blocks.push_back({list, schedule.precision.among(list), {}});
  }
  std::vector<SpanningTerm> spanning;
  for (Index k = 0; k < std::ssize(terms.terms); ++k) {
    std::set<Index> blocks;
    Block::Inner inner{k, {}};
    for (const Index j : terms.terms[k].effects) {
      blocks.insert(block_of[j]);
      inner.positions.push_back(position_of[j]);
    }
    if (blocks.contains(NONE)) continue;
    if (blocks.size() == 1) {
      schedule.blocks[*blocks.begin()].terms.push_back(std::move(inner));
    } else {
      spanning.push_back({k, {blocks.begin(), blocks.end()}});
    }
  }
  return spanning;
}

// In cycles. The coefficients come from timings on one machine.
double factorisation_cost(const Block& block) {
  const auto size = static_cast<double>(block.effects.size());
  return size * (size * size / 8 + 5 * size + 100);
}

double sweep_cost(const Schedule& schedule) {
  const auto cost_of = [&](const Block& block, double factorisations) {
    const Index pulls =
        schedule.is_one_block() ? 0 : schedule.precision.row_length() * block.precision.rows();
    return factorisations * factorisation_cost(block) + static_cast<double>(pulls) / 2;
  };
  double cycles = 0;
  for (const Block& block : schedule.blocks) cycles += cost_of(block, 4);
  for (const SpanningTerm& term : schedule.spanning) {
    for (const Index block : term.blocks) cycles += cost_of(schedule.blocks[block], 2);
  }
  return cycles;
}

}  // namespace

Schedule::Schedule(const Terms& terms, EffectPrecision effect_precision,
                   const std::vector<Index>& decisive)
    : precision(std::move(effect_precision)), own_precision(precision.effects()) {
  const bool is_dense = precision.is_dense();
  sweeps_a_draw = is_dense ? 1 + precision.effects() / EFFECTS_A_SWEEP : LOW_RANK_SWEEPS;
  const Index largest = precision.effects() <= ONE_BLOCK ? ONE_BLOCK : LARGEST_BLOCK;
  spanning = add_blocks(terms, packed(related_effects(terms), largest), *this);
  for (const Block& block : blocks) own_precision(block.effects) = block.precision.diagonal();
  Lists last = is_one_block() ? Lists() : packed(offsets_of(terms), LARGEST_OFFSET_BLOCK);
  if (!is_dense) {
    last = {decisive};
    for (Index j = terms.experiments(); j < precision.effects(); ++j) last[0].push_back(j);
    std::erase_if(spanning, [&](const SpanningTerm& spans) {
      return terms.terms[spans.term].kind == TermKind::series;
    });
  }
  add_blocks(terms, last, *this);
  cost = static_cast<double>(sweeps_a_draw) * sweep_cost(*this);
  if (last.size() != 1) return;
  const double each = 6 * factorisation_cost(blocks.back());
  // In the low-rank form the sweeps are a small part of a draw's cost.
  const double affordable = is_dense ? std::min(cost / 4 / each, MOST_SMALL_DRAWS) : cost / each;
  small_draws = std::lround(std::max(1.0, affordable));
  cost += static_cast<double>(small_draws) * each;
}

}  // namespace abic::robust
