#include "abic/average/error_sums.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "abic/average/student.h"
#include "abic/core/weights.h"

namespace abic::average {
namespace {

// The interval to quote is the mean ± this many errors.
constexpr double ERRORS_IN_INTERVAL = 1.96;
// No candidate counts as further off than this many times the weighted mean distance, or a fit that
// only returns its priors would set the error.
constexpr double CAP = 3;
constexpr double GREATEST_LEVERAGE = 0.999;

// The degrees of freedom of an estimated covariance.
class Freedom {
 public:
  // An autoregressive chain with the factor g takes (g + 1 / g) / 2 samples for each degree.
  Freedom(Index samples, double factor)
      : samples_(static_cast<double>(samples - 1)), per_degree_((factor + 1 / factor) / 2) {}

  double all() const { return samples_ / per_degree_; }

  // Those that a fit with so many more points than parameters leaves. Each such point takes one at
  // first. In a chain the later ones take less, so that none is left only at N - 1 points.
  double left_by(double surplus) const {
    const double share = surplus / samples_, taken = share * per_degree_;
    return std::max(all() * (std::sqrt(1 + taken * taken - share * share) - taken), 1.0);
  }

 private:
  double samples_;
  double per_degree_;
};

// The factor f of one ensemble. It keeps the quantiles that it has found.
class StudentFactor {
 public:
  // An uncorrelated fit inverts no estimated matrix, so it loses no degrees of freedom to that.
  StudentFactor(const Ensemble& ensemble, bool is_correlated)
      : freedom_(ensemble.samples, ensemble.allowance.factor),
        allowance_error_(ensemble.allowance.relative_error),
        is_correlated_(is_correlated) {}

  double of(double surplus, double chi2) {
    const double left = freedom_.left_by(is_correlated_ ? std::max(surplus, 0.0) : 0);
    const auto [quantile, is_new] = quantiles_.try_emplace(left);
    if (is_new) {
      // The allowance is an estimate too. By Satterthwaite's rule, inverse degrees of freedom add.
      quantile->second = student_95(1 / (1 / left + std::pow(allowance_error_, 2) / 2));
    }
    const double widening = is_correlated_ ? std::sqrt((freedom_.all() + chi2) / left) : 1;
    return widening * quantile->second / ERRORS_IN_INTERVAL;
  }

 private:
  Freedom freedom_;
  double allowance_error_;
  bool is_correlated_;
  std::map<double, double> quantiles_;
};

}  // namespace

StudentFactors student_factors(const FitTable& fits, const Ensemble& ensemble, bool is_correlated) {
  StudentFactors factors = Matrix::Ones(fits.size(), 1);
  if (ensemble.samples == 0) return factors;
  StudentFactor factor(ensemble, is_correlated);
  for (Index row = 0; row < fits.size(); ++row) {
    if (fits.failure(row) != Failure::none) continue;
    const auto values = fits.values.row(row);
    // Finished fits state no raised modes.
    const double raised = std::fmax(values[FitTable::RAISED_MODES], 0);
    factors(row, 0) = factor.of(values[FitTable::DOF] - raised, values[FitTable::CHI2]);
  }
  return factors;
}

void write_student_factors(const Minimum& minimum, const std::vector<Ensemble>& ensembles,
                           std::span<double> row) {
  const Window& window = minimum.window;
  const auto g = minimum.fit.factor().basis().leftCols(minimum.points);
  // f² - 1 of each point's ensemble.
  Vector growth(minimum.points);
  for (std::size_t i = 0; i < ensembles.size(); ++i) {
    const WindowPart& part = window.parts()[i];
    double surplus = -static_cast<double>(part.raised_modes), chi2 = 0;
    for (const Index point : part.among(minimum.points)) {
      surplus += 1 - g.col(point).squaredNorm();
      chi2 += std::pow(minimum.fit.data_residuals()[point], 2);
    }
    const double f = StudentFactor(ensembles[i], window.is_correlated()).of(surplus, chi2);
    for (const Index point : part.among(minimum.points)) growth[point] = f * f - 1;
  }
  row.back() = std::sqrt(1 + growth.maxCoeff());
  for (Index i = 0; i + 1 < std::ssize(row); ++i) {
    const Estimates& estimate = minimum.observable(i);
    // What each whitened residual moves the observable by, in its standard deviations.
    const Vector moves = g.transpose() * estimate.steps.col(0) / estimate.sd(0);
    const Vector correlated = window.is_correlated()
                                  ? moves
                                  : Vector(window.left_out_correlation(minimum.points) * moves);
    row[i] = estimate.sd(0) > 0 ? std::sqrt(1 + growth.cwiseProduct(moves).dot(correlated)) : 1;
  }
}

Vector skew_bias(const Minimum& minimum) {
  const Window& window = minimum.window;
  Matrix projectors, steps;
  window.unwhiten(minimum.fit.factor().basis().leftCols(minimum.points), projectors);
  Vector bias = Vector::Zero(projectors.rows());
  for (const WindowPart& part : window.parts()) {
    if (part.among(minimum.points).size() == 0) continue;
    const auto samples = static_cast<double>(part.samples);
    // Column i of `steps` is V J'z_i: how far sample i alone would move the fit.
    window.project_samples(projectors.leftCols(minimum.points), part, steps);
    Matrix unexplained = window.squared_distances(minimum.points, part);
    for (const auto& row : steps.rowwise()) unexplained -= row.cwiseAbs2();
    auto leverage = unexplained.row(0).array();
    leverage = (leverage / std::pow(samples - 1, 2)).max(0).min(GREATEST_LEVERAGE);
    leverage /= 1 - leverage;
    bias -= steps.lazyProduct(leverage.matrix().transpose()) / samples;
  }
  return bias;
}

ErrorSums::ErrorSums(const FitTable& fits, Criterion criterion, const MatrixView& factors,
                     std::span<Average> averages)
    : weights_(fits.weights(criterion)),
      factors_(factors.data(), factors.rows(), factors.cols(),
               Eigen::OuterStride<>(factors.outerStride())),
      averages_(averages),
      mean_distances_(Vector::Zero(std::ssize(averages))),
      spreads_(mean_distances_),
      biases_(mean_distances_) {
  Vector scores(fits.size());
  for (Index row = 0; row < fits.size(); ++row) scores[row] = fits.tempered_score(row, criterion);
  tempered_weights_ = model_weights(scores);
}

double ErrorSums::distance(Index row, std::span<const double> pairs, Index which) const {
  const double offset = pairs[2 * which] - averages_[which].mean;
  const double sd = factor(row, which) * pairs[2 * which + 1];
  return std::sqrt(sd * sd + offset * offset);
}

// A candidate that is not finite at a point of a grid counts as far off there.
double ErrorSums::capped(double distance, Index which) const {
  const double cap = CAP * mean_distances_[which];
  return distance < cap ? distance : cap;
}

double ErrorSums::scale(Index row, std::span<const double> pairs, Index which) const {
  const double r = distance(row, pairs, which);
  return std::isnormal(r) ? std::sqrt(spreads_[which]) * std::sqrt(capped(r, which)) / r : 0;
}

void ErrorSums::add_distances(Index row, std::span<const double> pairs) {
  if (weights_[row] == 0) return;
  for (Index i = 0; i < mean_distances_.size(); ++i) {
    mean_distances_[i] += weights_[row] * distance(row, pairs, i);
  }
}

void ErrorSums::add_spreads(Index row, std::span<const double> pairs) {
  if (tempered_weights_[row] == 0) return;
  for (Index i = 0; i < spreads_.size(); ++i) {
    spreads_[i] += tempered_weights_[row] * capped(distance(row, pairs, i), i);
  }
}

void ErrorSums::add_biases(Index row, std::span<const double> biases) {
  if (weights_[row] > 0) biases_ += weights_[row] * Vector::Map(biases.data(), biases_.size());
}

void ErrorSums::add_covariance(Index row, std::span<const double> pairs, const MatrixView& errors) {
  const Index count = spreads_.size();
  if (moments_.size() == 0) moments_.setZero(count, count);
  // The product of this with itself is M, with the scales of u taken in.
  Matrix root = Matrix::Zero(count, errors.rows() + 1);
  for (Index i = 0; i < count; ++i) {
    const double r = distance(row, pairs, i);
    if (!std::isnormal(r)) continue;
    const double scale = std::sqrt(capped(r, i)) / r;
    root.row(i).head(errors.rows()) = (scale * factor(row, i)) * errors.col(i);
    root(i, errors.rows()) = scale * (pairs[2 * i] - averages_[i].mean);
  }
  moments_.selfadjointView<Eigen::Lower>().rankUpdate(root, tempered_weights_[row]);
}

void ErrorSums::set_errors() const {
  for (Index i = 0; i < spreads_.size(); ++i) {
    averages_[i].error = std::hypot(spreads_[i], biases_[i]);
  }
}

Matrix ErrorSums::covariance() const {
  const Index count = spreads_.size();
  Matrix result = Matrix::Constant(count, count, NAN);
  for (Index i = 0; i < count; ++i) {
    result(i, i) = averages_[i].error * averages_[i].error;
    for (Index j = 0; j < i && moments_.size() > 0; ++j) {
      const double scale = std::sqrt(spreads_[i]) * std::sqrt(spreads_[j]);
      result(i, j) = result(j, i) = scale * moments_(i, j) + biases_[i] * biases_[j];
    }
  }
  return result;
}

}  // namespace abic::average
