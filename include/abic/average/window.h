// The points that fits keep, in the form in which a fit uses them: whitened by their covariance.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "abic/average/observations.h"
#include "abic/core/linalg.h"
#include "abic/core/panels.h"

namespace abic::average {

// What a window has of one ensemble. Whitening does not mix its points with those of another.
struct WindowPart {
  using Positions = Eigen::Map<const Eigen::VectorX<Index>>;

  // The positions of its points among the window's first `points`.
  Positions among(Index points) const;

  Index samples = 0;
  // The eigenvalues that the SVD cut raised.
  Index raised_modes = 0;
  std::vector<Index> positions = {};
  // The rest is of the points after the core's.
  Panels deviations = {};
  // Window::squared_distances() of one point more in each row. They are made when first needed.
  mutable Matrix squared_distances = {};
};

// Some of the points, with the factor of their covariance, L L'. The first d of them have the
// leading block of L as their factor, so one window serves every range that it begins with.
// For the same reason, windows that begin with the same points can share all that is known of
// those, as their core.
class Window {
 public:
  // Eigenvalues of each ensemble's correlation matrix are raised to `svd_cut` times the largest.
  // Unless `is_correlated`, L has the standard errors alone.
  // Throws InputError, with the cause, if the covariance is singular.
  Window(const Observations& observations, std::vector<Index> points, double svd_cut,
         bool is_correlated = true);
  // The core's points and then `others`, of which each range that it serves keeps at least one.
  Window(const Observations& observations, std::shared_ptr<const Window> core,
         const std::vector<Index>& others);
  // The number of points is a multiple of BATCH_STEP. Null if their covariance is singular.
  static std::shared_ptr<const Window> core_of(const Observations& observations,
                                               std::vector<Index> points);

  // The positions of its points among those of the observations.
  const std::vector<Index>& points() const { return points_; }
  const Matrix& coordinates() const { return coordinates_; }
  // Takes those of its points from the coordinates of all, which may have further rows.
  void set_coordinates(const Matrix& all) { coordinates_ = all(Eigen::indexing::all, points_); }
  const Vector& mean() const { return mean_; }
  Index samples() const { return samples_; }
  // One for each ensemble of the observations.
  const std::vector<WindowPart>& parts() const { return parts_; }
  Index raised_modes() const;
  bool is_correlated() const { return left_out_correlation_.size() == 0; }
  // Where it is not, the correlation of the first `points`, which whitening leaves them.
  MatrixView left_out_correlation(Index points) const {
    return left_out_correlation_.topLeftCorner(points, points);
  }
  // The log of the determinant of the covariance of the first `points`.
  double log_determinant(Index points) const { return log_determinants_[points - shared_]; }
  // The numbers that it holds, without its core's.
  Index storage() const;

  // Each row v of `rows` has the first d points. With W = L⁻¹, these give W v and W'v in the first
  // d columns of `result`.
  void whiten(const MatrixView& rows, Matrix& result) const;
  void unwhiten(const MatrixView& rows, Matrix& result) const;
  // For each of the first `points`, the norm of its column of W: one over its standard deviation
  // when the others are known.
  Vector point_weights(Index points) const;
  // For each row v of `rows`, gives v'(y_i - mean) on the part's points, in column i.
  void project_samples(const MatrixView& rows, const WindowPart& part, Matrix& result) const;
  // |W (y_i - mean)|² on those of the first `points` that the part has.
  MatrixView squared_distances(Index points, const WindowPart& part) const;

 private:
  Window() = default;

  // The constructors' steps, in order.
  void take_points(const Observations& observations, std::vector<Index> points);
  void take_samples(const Observations& observations, bool needs_full_rank);
  // `rows` is what the correlation's whitener has below the core's rows. False if it has none, or
  // if rounding has a say in it.
  bool take_whitener(std::optional<Matrix> rows);

  const WindowPart& part_in_core(const WindowPart& part) const {
    return core_->parts_[&part - parts_.data()];
  }
  // Row j has the squares of the first j of `rows`, added to the core's. A core keeps only the sum.
  Matrix running_squares(const MatrixView& rows, const MatrixView& of_core) const;

  // It may be null, and has the first `shared_` points.
  std::shared_ptr<const Window> core_;
  Index shared_ = 0;
  // Only a core keeps the factor of its correlation.
  std::optional<Cholesky> factor_;

  std::vector<Index> points_;
  Matrix coordinates_;
  Vector mean_;
  Vector inverse_sds_;
  Index samples_ = 0;
  std::vector<WindowPart> parts_;
  Matrix left_out_correlation_;
  // The rows of W after the core's.
  Panels whitener_;
  Panels transposed_whitener_;
  // Entry or row j is for the core and j points more. The square root of the row, times the inverse
  // sds, is point_weights().
  Vector log_determinants_;
  Matrix squared_weights_;
};

}  // namespace abic::average
