// The SIMD kernel of the rank-one solver.
#pragma once

#include "abic/core/matrix.h"

namespace abic::covariance {

template <class Real>
using BatchOf = Eigen::Matrix<Real, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

// Exact coordinate descent on ln|H + X| + w'(H + X)⁻¹w over the diagonal X ≥ 0, for a batch of w.
template <class Real>
struct CoordinateRound {
  const Matrix& h;
  const BatchOf<Real>& w;
  BatchOf<Real>& x;
  // The most sweeps over all terms. A sample stops sooner, once no step would change a variance by
  // `tolerance` of it.
  int sweeps;
  Real tolerance;
  // If set, the terms that are zero stay so, and the results below mean nothing.
  bool holds_zeros = false;
  // Optional. A sample that comes close to its x here stops, and reports no change. The other
  // results below are then those before the sweeps.
  const BatchOf<Real>* known = nullptr;

  // The results, one row each: the objective at the final x, and the largest change of a variance
  // that a further step would make.
  BatchOf<Real> objective = {};
  BatchOf<Real> change = {};

  // Optional. For each row e of `directions`, with S = (H + X)⁻¹, it adds e'S w to that row of
  // `linear` and takes e'S e from that row of `quadratic`.
  const Matrix* directions = nullptr;
  BatchOf<Real>* linear = nullptr;
  BatchOf<Real>* quadratic = nullptr;
};

void run_round(CoordinateRound<float>& round);
void run_round(CoordinateRound<double>& round);

}  // namespace abic::covariance
