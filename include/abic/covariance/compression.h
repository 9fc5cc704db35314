// Many similar experiments have a G M G' of low numerical rank, whatever the number of parameters.
// A large block of Ve or Vm is often a diagonal plus a few systematic errors. A dense total
// covariance then has a low-rank form (low_rank.h) that is good to a millionth of the noise, and
// takes a fraction of the operations. It guides searches and chains; a fit's results do not use it.
#pragma once

#include <memory>
#include <vector>

#include "abic/covariance/low_rank.h"
#include "abic/covariance/projection.h"

namespace abic::covariance {

struct Compression {
  // Null unless the form exists and is much the faster.
  static std::shared_ptr<const Compression> of(const Projection& projection, const Model& model);

  // The columns of A and of the model's fixed Vm, and the blocks that they leave.
  LowRank form;
  BlockDiagonal noise;
  // Terms with no dense matrix. Each is part of the model's term at that position in `sources`.
  std::vector<Term> terms;
  std::vector<Index> sources;
};

}  // namespace abic::covariance
