// The data of an average: points in one or more series, with their mean and its covariance.
#pragma once

#include <limits>
#include <map>
#include <string>
#include <vector>

#include "abic/average/autocorrelation.h"
#include "abic/core/panels.h"

namespace abic::average {

struct Points {
  // x_min and x_max bound the first variable, which is called x below.
  std::vector<std::string> variables;
  // A series is one correlator, say, with a formula of its own.
  std::vector<std::string> series;
  // One point to a column. The rows are the variables, and then the number of the point's series.
  Matrix coordinates;

  Index size() const { return coordinates.cols(); }
  double x(Index point) const { return coordinates(0, point); }
  Index series_of(Index point) const {
    return static_cast<Index>(coordinates(coordinates.rows() - 1, point));
  }
  // The least and the greatest x of a series.
  std::pair<double, double> extent(Index of_series) const;
  // As in "x = 3", for a message.
  std::string describe(Index point) const;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(variables, series, coordinates);
  }
};

// One series in the variable x.
Points points_at(const Vector& x);

// The points that lack a value, each with a message that says where. No candidate may keep one.
using Gaps = std::map<Index, std::string>;

// What the rows of a file or an array are.
enum class Resampling { none, jackknife, bootstrap };

// The points from `first` up to `end`.
struct PointSpan {
  Index first = 0;
  Index end = std::numeric_limits<Index>::max();

  bool holds(Index point) const { return first <= point && point < end; }

  template <class Archive>
  void serialize(Archive& archive) {
    archive(first, end);
  }
};

// Points that were measured on the same samples. Those of different ensembles are independent.
struct Ensemble {
  // It is empty if the job names none.
  std::string name;
  PointSpan points = {};
  // The number of samples that the covariance was estimated from, or zero if that is not known.
  Index samples = 0;
  // Whether those are known too, and not just their mean and its covariance.
  bool has_samples = false;
  // The rows that the job gave, before binning, and what it says they are.
  Index rows = 0;
  Resampling given_as = Resampling::none;
  // The autocorrelation that is allowed for, which is that of the bins.
  Autocorrelation allowance = {};
  // That of the samples before binning, as observations_of() measures it.
  std::optional<Autocorrelation> autocorrelation = {};
  bool is_autocorrelated = false;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(name, points, samples, has_samples, rows, given_as, allowance, autocorrelation,
            is_autocorrelated);
  }
};

struct Observations {
  Points points;
  Vector mean;
  // The covariance of the mean: for each ensemble S / N, times the factor of its allowance.
  Matrix covariance;
  std::vector<Ensemble> ensembles = {{}};
  // The N of the largest ensemble, or zero unless all have samples.
  Index samples = 0;
  // The samples less their mean, times the root of the factor of the allowance. Column i has sample
  // i of each point's own ensemble, or zero where that has fewer.
  Matrix deviations;
  // The mean and the covariance are NaN there.
  Gaps gaps;
  // The measured z of the analysis's inputs, where a closure test has drawn them. Else all are
  // zero.
  Vector inputs;

  const Ensemble& ensemble_of(Index point) const;
  // Sets an ensemble's mean, covariance and deviations from one sample to a column.
  void set_samples(const MatrixView& values, Index ensemble = 0);
  // Leaves an ensemble its mean and its covariance, as an estimate from so many samples.
  void forget_samples(Index ensemble, Index count);
  // Widens an ensemble's samples until their mean has so many times its covariance. With the factor
  // of their autocorrelation, all criteria and errors then hold as for independent samples.
  void widen(Index ensemble, double factor);
  // The same with a factor for each of its points, which leaves their correlations as they are.
  void widen(Index ensemble, const Vector& factors);
  // Throws InputError if one of these points is a gap.
  void require_values(const std::vector<Index>& kept) const;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(points, mean, covariance, ensembles, samples, deviations, gaps, inputs);
  }
};

// What a window has of one ensemble. Whitening does not mix its points with those of another.
struct WindowPart {
  using Positions = Eigen::Map<const Eigen::VectorX<Index>>;

  // The positions of its points among the window's first `points`.
  Positions among(Index points) const;

  Index samples = 0;
  // The eigenvalues that the SVD cut raised.
  Index raised_modes = 0;
  std::vector<Index> positions = {};
  Panels deviations = {};
  // Window::squared_distances() of one point more in each row. They are made when first needed.
  mutable Matrix squared_distances = {};
};

// Some of the points, with the factor of their covariance, L L'. The first d of them have the
// leading block of L as their factor, so one window serves every range that it begins with.
class Window {
 public:
  // Eigenvalues of each ensemble's correlation matrix are raised to `svd_cut` times the largest.
  // Unless `is_correlated`, L has the standard errors alone.
  // Throws InputError, with the cause, if the covariance is singular.
  Window(const Observations& observations, const std::vector<Index>& points, double svd_cut,
         bool is_correlated = true);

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
  double log_determinant(Index points) const { return log_determinants_[points - 1]; }
  // The numbers that it holds.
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
  // |W (y_i - mean)|² on those of the first `points` that the part has, which must be some.
  MatrixView squared_distances(Index points, const WindowPart& part) const;

 private:
  std::vector<Index> points_;
  Matrix coordinates_;
  Vector mean_;
  Index samples_;
  std::vector<WindowPart> parts_;
  Matrix left_out_correlation_;
  Vector log_determinants_;
  Panels whitener_;
  Panels transposed_whitener_;
  // Row d - 1, times the inverse sds, is point_weights(d) once the square root is taken.
  Matrix squared_weights_;
  Vector inverse_sds_;
};

}  // namespace abic::average
