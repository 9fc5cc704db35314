// At each draw of the sizes the effects are normal. These take a chain from draw to draw, and sum
// what the posterior needs of the effects' exact covariance there.
#pragma once

#include <memory>

#include "abic/robust/posterior.h"
#include "robust/chain.h"

namespace abic::robust {

// Covariances that cost more than a draw are taken at one draw in so many.
inline constexpr Index DRAWS_A_COVARIANCE = 4;

// One draw of the sizes, or the mean over several draws of those in the schedule's last block.
struct Draw {
  Vector mean;
  // For each term: its mean size, and how often that was not zero.
  Vector sizes, presence;
  double cycles = 0;
};

class Moments {
 public:
  virtual ~Moments() = default;

  // It is draw `number` in a batch of `draws`.
  virtual Draw add_draw(Chain& chain, Index number, Index draws) = 0;
  // Adds `weight` times the products of each row of the effects with itself.
  virtual void add_products(const Matrix& effects, double weight) = 0;
  // The sums for each quantity with itself.
  virtual Vector squares() const = 0;
  // Sets the posterior's covariances to the sums over the number of draws.
  virtual void finish(double draws, Posterior& posterior) = 0;
};

// The quantities are `rows` x, and the first of them are minus the model's effect gain. All
// arguments must outlive the result.
std::unique_ptr<Moments> make_dense_moments(const Model& model, const Matrix& rows);
std::unique_ptr<Moments> make_low_rank_moments(const Model& model, const Matrix& rows,
                                               const Vector& residual);

}  // namespace abic::robust
