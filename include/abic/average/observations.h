// The data of an average: points in one or more series, with their mean and its covariance.
#pragma once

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

struct Observations {
  Points points;
  Vector mean;
  // The covariance of the mean: S / N, times the factor of the allowance.
  Matrix covariance;
  // N, or zero if only the mean and its covariance are known.
  Index samples = 0;
  // The number of samples that the covariance was estimated from, or zero if that is not known.
  Index covariance_samples = 0;
  // The samples less their mean, as a batch, times the root of the factor of the allowance.
  Matrix deviations;
  // The autocorrelation that is allowed for, which is that of the bins.
  Autocorrelation allowance;
  // That of the samples before binning, as observations_of() measures it.
  std::optional<Autocorrelation> autocorrelation;
  bool is_autocorrelated = false;
  // The mean and the covariance are NaN there.
  Gaps gaps;

  // Sets the mean, the covariance and the deviations from one sample to a column.
  void set_samples(const MatrixView& values);
  // Widens the samples until, taken as independent, they give their mean its real covariance. All
  // criteria and errors then hold as they are.
  void allow_for(const Autocorrelation& found);
  // Throws InputError if one of these points is a gap.
  void require_values(const std::vector<Index>& kept) const;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(points, mean, covariance, samples, covariance_samples, deviations, allowance,
            autocorrelation, is_autocorrelated, gaps);
  }
};

// Some of the points, with the factor of their covariance, L L'. The first d of them have the
// leading block of L as their factor, so one window serves every range that it begins with.
class Window {
 public:
  // Eigenvalues of the points' correlation matrix are raised to `svd_cut` times the largest.
  // Throws InputError, with the cause, if the covariance is singular.
  Window(const Observations& observations, const std::vector<Index>& points, double svd_cut);

  // The positions of its points among those of the observations.
  const std::vector<Index>& points() const { return points_; }
  const Matrix& coordinates() const { return coordinates_; }
  const Vector& mean() const { return mean_; }
  Index samples() const { return samples_; }
  // The eigenvalues that the SVD cut raised.
  Index raised_modes() const { return raised_modes_; }
  // The log of the determinant of the covariance of the first `points`.
  double log_determinant(Index points) const { return log_determinants_[points - 1]; }
  // The numbers that it holds.
  Index storage() const { return 2 * squared_weights_.size() + 2 * deviations_.storage(); }

  // Each row v of `rows` has the first d points. With W = L⁻¹, these give W v and W'v in the first
  // d columns of `result`.
  void whiten(const MatrixView& rows, Matrix& result) const;
  void unwhiten(const MatrixView& rows, Matrix& result) const;
  // For each of the first `points`, the norm of its column of W: one over its standard deviation
  // when the others are known.
  Vector point_weights(Index points) const;
  // For each row v of `rows`, gives v'(y_i - mean) in column i.
  void project_samples(const MatrixView& rows, Matrix& result) const;
  // |W (y_i - mean)|² on the first `points`, in column i.
  MatrixView squared_distances(Index points) const;

 private:
  std::vector<Index> points_;
  Matrix coordinates_;
  Vector mean_;
  Index samples_;
  Index raised_modes_ = 0;
  Vector log_determinants_;
  Panels whitener_;
  Panels transposed_whitener_;
  Panels deviations_;
  // Row d - 1, times the inverse sds, is point_weights(d) once the square root is taken.
  Matrix squared_weights_;
  Vector inverse_sds_;
  // Row d - 1 is squared_distances(d). They are made when first needed.
  mutable Matrix squared_distances_;
};

}  // namespace abic::average
