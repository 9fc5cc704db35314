// The arithmetic of the error to quote. docs/averaging-method.md has the formulas and the symbols.
#pragma once

#include <algorithm>
#include <span>

#include "abic/average/candidate_fitter.h"
#include "abic/average/running_average.h"

namespace abic::average {

// The f of the manual: what a standard deviation grows by because the covariance was estimated. It
// has a row for each candidate. With several ensembles it has a column for each observable, and a
// last one for all other estimates; otherwise that is the only one.
using StudentFactors = Matrix;

// For data of one ensemble. It is 1 for zero samples, which stands for an unknown number.
StudentFactors student_factors(const FitTable& fits, const Ensemble& ensemble, bool is_correlated);
// One row of them for data of several. Each ensemble's share of a variance gets its own factor, and
// the last column has the largest.
void write_student_factors(const Minimum& minimum, const std::vector<Ensemble>& ensembles,
                           std::span<double> row);

// The bias that skewed samples give a fit, in the independent steps of JacobianFactor: an
// estimate's bias is its product with that estimate's column of Estimates::errors.
Vector skew_bias(const Minimum& minimum);

// The errors of some averages under one criterion, summed one candidate at a time. All distances
// must be added before any spread or covariance. `pairs` has the candidate's mean and standard
// deviation for each average, in turn.
class ErrorSums {
 public:
  // `factors` has a column for each average, or one for all. They and the averages must outlive the
  // sums.
  ErrorSums(const FitTable& fits, Criterion criterion, const MatrixView& factors,
            std::span<Average> averages);

  // A candidate's weight w, and its tempered weight v.
  const Vector& weights() const { return weights_; }
  const Vector& tempered_weights() const { return tempered_weights_; }

  // f.
  double factor(Index row, Index which) const {
    return factors_(row, std::min(which, factors_.cols() - 1));
  }

  // Once all is added, these give the parts of an error: u, the average and b.
  double scale(Index row, std::span<const double> pairs, Index which) const;
  double mean(Index which) const { return averages_[which].mean; }
  const Vector& biases() const { return biases_; }

  void add_distances(Index row, std::span<const double> pairs);
  void add_spreads(Index row, std::span<const double> pairs);
  void add_biases(Index row, std::span<const double> biases);
  // `errors` is as in Estimates.
  void add_covariance(Index row, std::span<const double> pairs, const MatrixView& errors);

  // Gives each of the averages its error.
  void set_errors() const;
  // After that, the covariance of the averages. It is NaN off the diagonal if none was added.
  Matrix covariance() const;

 private:
  // r and c.
  double distance(Index row, std::span<const double> pairs, Index which) const;
  double capped(double distance, Index which) const;

  Vector weights_;
  Vector tempered_weights_;
  Eigen::Map<const Matrix, 0, Eigen::OuterStride<>> factors_;
  std::span<Average> averages_;
  // ∑ w r, s and b.
  Vector mean_distances_;
  Vector spreads_;
  Vector biases_;
  // The lower triangle of ∑ v u u' M, with the factor √s still missing from u.
  Matrix moments_;
};

}  // namespace abic::average
