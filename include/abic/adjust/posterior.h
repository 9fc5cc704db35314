// The posterior of an adjustment: a weighted list of points (model, θ), each of which is Gaussian.
// One model's fit is a single point, and an ensemble's average has a point for each member.
#pragma once

#include <optional>
#include <vector>

#include "abic/adjust/consistency.h"
#include "abic/covariance/model.h"
#include "abic/covariance/projection.h"

namespace abic::adjust {

// The models of an adjustment, made for the experiments that it uses.
struct ModelSpace {
  // The positions of those experiments among all, in rising order.
  std::vector<Index> used;
  // The projection for only those.
  covariance::Projection projection;
  std::vector<covariance::Model> models;
};

struct PosteriorPoint {
  // The weights of a posterior sum to one.
  double weight = 1;
  // A position in ModelSpace::models.
  Index model = 0;
  Vector theta;
};

// The errors e that the robust model adds to the experiments in use: their posterior mean, and a
// root of their covariance.
struct UnstatedErrors {
  Vector mean;
  Matrix square_root;
};

// The points, and their sums. These serve any quantity whose covariance with the experiments'
// calculated values is h: its shift is h' solved, and its variance falls by h' kernel h.
// All cover every experiment, with zeros for those that are not in use.
struct Posterior {
  Posterior() = default;
  // It takes a few r³ operations for each point. `experiments` counts the unused ones too.
  Posterior(const ModelSpace& space, std::vector<PosteriorPoint> weighted, Index experiments);

  // These two are for the quantities in the columns of `h`. They cancel under a wide prior, and
  // Estimator knows when.
  Vector shifts(const MatrixView& h) const { return h.transpose() * solved; }
  Vector variance_reductions(const MatrixView& h) const;

  std::vector<PosteriorPoint> points;
  // Under the robust model the one point has the stated Vm, and adjusts to d − e. The means and the
  // spread below are then over e.
  std::optional<UnstatedErrors> unstated;
  // The mean of Vt⁻¹d.
  Vector solved;
  // A lower triangle W, such that W'W is the mean of Vt⁻¹.
  Matrix whitener;
  // A row for each point, such that spread' spread is the covariance of Vt⁻¹d over the points.
  Matrix spread;
  // W'W − spread' spread. A product with it has the square of the factors' rounding error.
  Matrix kernel;
  // c' kernel, which is t by r.
  Matrix target_gain;
  // The mean of Vm's diagonal, and the mixture of the points' leave-one-out predictions. These have
  // NaN for the experiments that are not in use.
  Vector method_variance;
  LeaveOneOut left_out;
};

// Row i is √weight_i times the difference between row i of `values` and the rows' weighted mean.
Matrix deviations_of(const Matrix& values, const Vector& weights);
Vector weights_of(const std::vector<PosteriorPoint>& points);

}  // namespace abic::adjust
