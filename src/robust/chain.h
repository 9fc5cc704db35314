// A Markov chain over the terms' sizes. docs/method.md explains its moves.
#pragma once

#include <cstdint>
#include <random>

#include "abic/robust/effects.h"
#include "abic/robust/schedule.h"

namespace abic::robust {

// The posterior at one draw of the sizes, or its mean over several draws of the offsets' sizes.
struct Draw {
  Vector mean;
  // The effects' covariance is that of `held`, which holds the offsets if they were drawn several
  // times, plus `further` among the effects that these reach.
  EffectPosterior held;
  std::vector<Index> reached;
  Matrix further;
  // For each term: its mean size, and how often that was not zero.
  Vector sizes, presence;
};

class Chain {
 public:
  // The terms and the schedule must outlive it. `pull` is Z'S⁻¹d. It runs `warm_up` sweeps, and
  // more if a residual is huge.
  Chain(const Terms& terms, const Schedule& schedule, const Vector& pull, std::uint64_t seed,
        Index warm_up);

  // Moves on to the next draw of the sizes, and gives the exact posterior of the effects there.
  EffectPosterior next();
  // The same, with the schedule's further draws for the offsets.
  Draw next_with_offsets();
  const Vector& sizes() const { return sizes_; }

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
  void update_sizes(const Block& block, const Matrix& precision, const Vector& pull);
  void update_inner(const Block::Inner& inner);
  void relocate(const Block& block, TermKind kind);
  void update_spanning(const SpanningTerm& spanning);
  Proposal propose(const Term& term, double size);

  // The pull on a block's effects, with all others held at their values.
  Vector pull_on(const Block& block) const;
  Vector variances_in(const Block& block) const;
  void redraw(const Block& block, const EffectPosterior& posterior);

  void set_values(Vector values);

  double uniform();
  double normal();
  Vector normals(Index count);

  const Terms& terms_;
  const Schedule& schedule_;
  std::mt19937_64 engine_;
  Vector pull_;
  Vector sizes_;
  // The effects' values x, and Z'S⁻¹(d − Z x). A chain of one block leaves x at zero.
  Vector values_, remaining_pull_;
  // Of the block that is being updated.
  IntegratedEffects integrated_;
  bool holds_global_terms_ = false;
};

}  // namespace abic::robust
