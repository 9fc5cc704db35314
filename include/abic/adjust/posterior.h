// The posterior of an adjustment: a weighted list of points (model, θ), each of which is Gaussian.
// One model's fit is a single point, and an ensemble's average has a point for each member.
#pragma once

#include <optional>
#include <vector>

#include "abic/adjust/consistency.h"
#include "abic/covariance/total_covariance.h"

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
  // The model's Vt at this θ, if that is at hand.
  std::optional<covariance::JointFactor> joint = {};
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
  // It factors Vt for each point. `experiments` counts the unused ones too.
  Posterior(const ModelSpace& space, std::vector<PosteriorPoint> weighted, Index experiments);

  // These two are for the quantities in the columns of `h`. They cancel under a wide prior, and
  // Estimator knows when.
  Vector shifts(const MatrixView& h) const { return h.transpose() * solved; }
  Vector variance_reductions(const MatrixView& h) const;
  // The mean of h'Vt⁻¹h, for each column.
  Vector whitened_squares(const MatrixView& h) const;

  // These two take r² numbers and r³ operations, so they are made only when asked for.
  // A matrix W, such that W'W is the mean of Vt⁻¹.
  Matrix whitener() const;
  // W'W − spread' spread. A product with it has the square of the factors' rounding error.
  Matrix kernel() const;

  std::vector<PosteriorPoint> points;
  // Under the robust model the one point has the stated Vm, and adjusts to d − e. The means and the
  // spread below are then over e.
  std::optional<UnstatedErrors> unstated;
  // Each point's Vt, with its weight and the experiments that it covers.
  struct Total {
    double weight;
    std::vector<Index> used;
    covariance::Factor factor;
  };
  std::vector<Total> totals;
  // The means of Vt⁻¹d and of the diagonal of Vt⁻¹.
  Vector solved, precision;
  // A row for each point, such that spread' spread is the covariance of Vt⁻¹d over the points.
  Matrix spread;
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
