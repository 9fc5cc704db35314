// How a Markov chain parts the effects into blocks. It changes a size with the effects of that
// size's block integrated out, and the others held. A small problem is one block.
#pragma once

#include <vector>

#include "abic/robust/effect_precision.h"

namespace abic::robust {

struct Block {
  // A term whose effects all lie in the block, with their positions there.
  struct Inner {
    Index term = 0;
    std::vector<Index> positions;
  };

  std::vector<Index> effects;
  // Among those effects.
  Matrix precision;
  std::vector<Inner> terms;
};

// A term that reaches into several blocks.
struct SpanningTerm {
  Index term = 0;
  std::vector<Index> blocks;
};

struct Schedule {
  // `decisive` are experiments on which some target depends much, for the low-rank form.
  Schedule(const Terms& terms, EffectPrecision effect_precision,
           const std::vector<Index>& decisive);

  bool is_one_block() const { return blocks.size() == 1; }

  EffectPrecision precision;
  // Its diagonal.
  Vector own_precision;
  // The first blocks part all the effects, and keep groups whole where they fit. Any others hold
  // the offsets once more, since an offset of one group can stand in for those of others.
  std::vector<Block> blocks;
  std::vector<SpanningTerm> spanning;
  // The sweeps between two draws of the sizes. They cost about as much as using one.
  Index sweeps_a_draw = 1;
  // If the last block holds all the offsets, it is a small problem once the other effects are
  // integrated out. This many draws of its sizes go with each draw of the others. Offsets that
  // imitate the nuclear data keep their prior's long tail, and need many. So do the outliers of
  // decisive experiments, which join that block.
  Index small_draws = 0;
  // The rough cost of the sweeps and of those draws, in cycles.
  double cost = 0;
};

}  // namespace abic::robust
