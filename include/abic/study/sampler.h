// Draws a study's samples.
#pragma once

#include "abic/core/random.h"
#include "abic/covariance/fits.h"
#include "abic/study/setup.h"

namespace abic::study {

// Batches of what an analyst would measure, and of what they would like to know: Eqs. 18 to 20.
struct Draws {
  Matrix residual;
  // The targets' true shifts, g ΔT.
  Matrix true_shift;
};

// Both kinds of sampling are linear maps of independent normal numbers.
class Sampler {
 public:
  // `ideal` is the adjustment with the true Vm.
  static Sampler projected(const StudySetup& setup, const covariance::FixedAdjustment& ideal);
  // Throws InputError if rounding would give the draws another covariance than the stated one.
  // The same residuals, with no targets.
  static Sampler of_residuals(const covariance::FixedAdjustment& ideal);
  static Sampler full(const StudySetup& setup, const covariance::FixedAdjustment& ideal);

  Draws draw(const RandomStream& stream, std::int64_t first, Index width) const;
  // The rough cost of draw(), in cycles a sample.
  double cost() const;

 private:
  Sampler(Matrix residual, Matrix shift)
      : residual_loadings_(std::move(residual)), shift_loadings_(std::move(shift)) {}

  Matrix residual_loadings_;
  Matrix shift_loadings_;
};

}  // namespace abic::study
