// A Markov chain over the terms' sizes. docs/method.md explains its moves.
#pragma once

#include <cstdint>
#include <random>

#include "abic/robust/effects.h"
#include "abic/robust/schedule.h"

namespace abic::robust {

// The posterior of a block's effects, over several draws of its sizes.
struct Mixture {
  Vector mean;
  Matrix covariance;
  // A draw of the effects at the last sizes.
  Vector values;
  // For each term: its mean size, and how often that was not zero.
  Vector sizes, presence;
};

class Chain {
 public:
  // The terms and the schedule must outlive it. `pull` is Z'S⁻¹d. It runs `warm_up` sweeps, and
  // more if a residual is huge.
  Chain(const Terms& terms, const Schedule& schedule, const Vector& pull, std::uint64_t seed,
        Index warm_up);

  const Vector& pull() const { return pull_; }
  const Vector& sizes() const { return sizes_; }

  // Moves on to the next draw of the sizes, and gives the exact posterior of the effects there. It
  // needs a dense precision.
  EffectPosterior next();

  // The same in three steps, where the schedule has a small problem. The first moves the sizes, and
  // gives the effects' variances, with zeros in the last block.
  Vector sweep_the_rest();
  // The second takes that block's precision and pull, with all other effects integrated out.
  Mixture mix_last_block(const Matrix& precision, const Vector& pull);
  // The third takes a draw of all effects.
  void set_values(Vector values);
  Vector normals(Index count);

 private:
  struct Proposal {
    double size = 0;
    // The log of Metropolis and Hastings' ratio, but for the evidence.
    double log_ratio = 0;
  };

  void approach_residual();
  void switch_on_global_terms();
  void sweep();
  void update_block(const Block& block);
  void update_sizes(const Block& block, const Matrix& precision, const Vector& pull,
                    const Vector& variances);
  void update_inner(const Block::Inner& inner);
  void relocate(const Block& block, TermKind kind);
  void update_spanning(const SpanningTerm& spanning);
  Proposal propose(const Term& term, double size);

  // The pull on a block's effects, with all others held at their values.
  Vector pull_on(const Block& block) const;
  Vector variances_in(const Block& block) const;
  void redraw(const Block& block, const EffectPosterior& posterior);

  double uniform();
  double normal();

  const Terms& terms_;
  const Schedule& schedule_;
  std::mt19937_64 engine_;
  Vector pull_;
  Vector sizes_;
  // The effects' values x, and their remainder of the pull. A chain of one block leaves x at zero.
  Vector values_, remaining_pull_;
  // Of the block that is being updated.
  IntegratedEffects integrated_;
  bool holds_global_terms_ = false;
};

}  // namespace abic::robust
