// Adjusted values and variances of linear functions of the parameters. Most come from the
// posterior's sums. The few for which those cancel, under a wide prior, are regressed afresh.
#pragma once

#include <functional>

#include "abic/adjust/posterior.h"

namespace abic::adjust {

// These have an entry for each quantity.
struct Estimates {
  Vector shift, variance;
};

struct JointEstimates {
  Vector shift;
  Matrix covariance;
};

class Estimator {
 public:
  // All must outlive it. `projection` is that of all the experiments, in the dense form.
  Estimator(const covariance::ScaledProblem& scaled, const covariance::Projection& projection,
            const ModelSpace& space, const Posterior& posterior);

  // If this is false, the posterior's sums are accurate for every quantity.
  bool can_cancel() const { return can_cancel_; }

  // The experiments' calculated values, G ΔT.
  Estimates of_calculated_values() const;
  // The parameters, from H = G M. It takes r² operations for each.
  Estimates of_parameters(const MatrixView& cross_covariance) const;
  // The quantities `rows` ΔT, with no cancellation, in a few passes over M. Throws InputError if
  // the rounding of M's entries decides a variance.
  JointEstimates of_rows(const MatrixView& rows) const;

  // How many rows to give of_rows() at a time. A call costs r³, and the square of its rows.
  Index rows_at_once() const;

 private:
  // `h` has a column for each quantity, and `row_of` gives its sensitivities.
  Estimates estimates(const MatrixView& h, const Vector& prior_variance, const Vector& magnitudes,
                      const std::function<Vector(Index)>& row_of) const;

  covariance::ScaledProblem scaled_;
  const covariance::Projection& projection_;
  const ModelSpace& space_;
  const Posterior& posterior_;
  // ScaledProblem::magnitudes of G.
  Vector magnitudes_;
  bool can_cancel_ = true;
};

}  // namespace abic::adjust
