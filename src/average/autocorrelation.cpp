#include "abic/average/autocorrelation.h"

#include <algorithm>
#include <cmath>

#include "abic/average/student.h"
#include "abic/core/interruption.h"

namespace abic::average {
namespace {

// Below this factor the errors are within 5% of the right ones.
constexpr double LEAST_FACTOR = 1.1;
// Wolff's S: the slowest mode is taken to be this many times as slow as the integrated time says.
constexpr double TAIL = 2;
// A window holds no more than a quarter of the samples, and that of a test a sixteenth.
constexpr Index SAMPLES_PER_LAG = 4;
constexpr Index SAMPLES_PER_TESTED_LAG = 16;
constexpr Index TESTED_WINDOWS[] = {1, 4, 16, 64, 256};
// What a point's neighbour leaves of its variance is mere rounding below this.
constexpr double LEAST_OWN_VARIANCE = 1e-13;
// Estimates are compared at this many standard errors below their values, or the noisiest would
// win.
constexpr double CAUTION = 1.5;

// Some quantities along the chain, each with mean zero and variance one. Running sums give the sum
// of their autocorrelations up to any lag in one pass, however long the window is.
class Histories {
 public:
  // `values` has one quantity to a row. `replicas` must outlive the histories.
  Histories(const MatrixView& values, const std::vector<Index>& replicas)
      : values_(values), replicas_(replicas), sums_(values.rows(), values.cols() + 1) {
    sums_.col(0).setZero();
    for (Index i = 0; i < values.cols(); ++i) sums_.col(i + 1) = sums_.col(i) + values_.col(i);
  }

  // Whether the sum over one of the tested windows is too large for independent samples. Each
  // sample's product with those before it is then a martingale difference, and their own scatter
  // allows for correlated points and for outliers.
  bool is_correlated(double false_alarms) const {
    const auto is_tested = [&](Index window) {
      return window == 1 || window * SAMPLES_PER_TESTED_LAG <= values_.cols();
    };
    const auto tests = static_cast<double>(std::ranges::count_if(TESTED_WINDOWS, is_tested));
    return std::ranges::any_of(TESTED_WINDOWS, [&](Index window) {
      if (!is_tested(window)) return false;
      const auto [products, lags] = products_up_to(window);
      // Taking out the mean leaves independent samples a correlation of -1 / (N - 1).
      const Vector excess = products + lags / (samples() - 1);
      const double t = excess.mean() * std::sqrt((samples() - 1) / variance_of(excess));
      return t > 0 && student_tail(t, samples() - 1) < false_alarms / tests;
    });
  }

  Autocorrelation estimate() const {
    const Vector neighbours = products_up_to(1).products;
    const double at_lag_one = neighbours.mean();
    // One over the number of independent quantities that the histories amount to.
    const double noise = std::clamp(variance_of(neighbours) / (1 + at_lag_one * at_lag_one),
                                    1 / static_cast<double>(values_.rows()), 1.0);
    // Of a sum over so many lags, either way.
    const auto relative_error = [&](Index lags) {
      return std::sqrt(2 * static_cast<double>(lags) * noise / samples());
    };
    Index window = 1;
    double factor = factor_up_to(window);
    while (factor > 1) {
      const Index wider = window + (window + 1) / 2;
      if (wider * SAMPLES_PER_LAG > values_.cols()) break;
      const double next = factor_up_to(wider);
      // Wolff's rule alone would cut off a slow mode of small amplitude.
      const bool still_grows = next - factor >= factor * relative_error(2 * (wider - window));
      if (!still_grows && meets_wolffs_rule(static_cast<double>(window), factor)) break;
      window = wider;
      factor = next;
    }
    return {std::max(factor, 0.0), relative_error(2 * window + 1), window, at_lag_one};
  }

  // Wolff's own estimate: the first window that meets his rule, and his correction of the bias.
  Autocorrelation plain_estimate() const {
    double factor = 1, products = 0, pairs = 0;
    Index window = 0;
    while (window + 1 < std::ranges::max(replicas_) / 2) {
      const Products up_to = products_up_to(++window);
      factor += 2 * (up_to.products.sum() - products) / (up_to.lags.sum() - pairs);
      if (factor <= 1 || meets_wolffs_rule(static_cast<double>(window), factor)) break;
      products = up_to.products.sum();
      pairs = up_to.lags.sum();
    }
    const double share = static_cast<double>(2 * window + 1) / samples();
    return {std::max(factor, 1.0) * (1 + share) * (1 - 1 / samples()), std::sqrt(2 * share), window,
            products_up_to(1).products.mean()};
  }

 private:
  struct Products {
    // Of each sample with the sum of those before it in the window, averaged over the quantities.
    Vector products;
    // The number of those samples.
    Vector lags;
  };

  static double variance_of(const Vector& values) {
    return (values.array() - values.mean()).square().mean();
  }

  double samples() const { return static_cast<double>(values_.cols()); }

  Products products_up_to(Index window) const {
    throw_if_stopped();
    Products result = {Vector(values_.cols()), Vector(values_.cols())};
    Index first = 0;
    for (const Index length : replicas_) {
      for (Index i = first; i < first + length; ++i) {
        const Index lags = std::min(window, i - first);
        result.products[i] = values_.col(i).dot(sums_.col(i) - sums_.col(i - lags));
        result.lags[i] = static_cast<double>(lags);
      }
      first += length;
    }
    result.products /= static_cast<double>(values_.rows());
    return result;
  }

  // Taking out the mean has lowered each product by the variance of that mean, which this restores.
  double factor_up_to(Index window) const {
    const auto [products, lags] = products_up_to(window);
    return (1 + 2 * products.mean()) * (samples() - 1) / (samples() - 1 - 2 * lags.mean());
  }

  // Whether a wider window would add more noise than it takes away bias.
  bool meets_wolffs_rule(double window, double factor) const {
    const double slowest = TAIL / std::log((factor + 1) / (factor - 1));
    return std::exp(-window / slowest) < slowest / std::sqrt(window * samples());
  }

  // With one sample to a column, and the columns contiguous.
  const Eigen::MatrixXd values_;
  const std::vector<Index>& replicas_;
  // Column i is the sum of the samples before sample i.
  Eigen::MatrixXd sums_;
};

// The points with mean zero and variance one, but for those that are constant or not finite.
Matrix standardized(const MatrixView& samples, const std::vector<Index>& points) {
  Matrix values(points.size(), samples.cols());
  Index count = 0;
  for (const Index point : points) {
    auto row = values.row(count).array();
    row = samples.row(point).array() - samples(point, 0);
    row -= row.mean();
    const double variance = row.square().mean();
    if (!std::isnormal(variance)) continue;
    row *= 1 / std::sqrt(variance);
    ++count;
  }
  values.conservativeResize(count, Eigen::NoChange);
  return values;
}

// Replaces standardized points by what each adds to the one before it. Strongly correlated points
// are as one history, whereas these are many, and show modes that a common one would drown.
void take_increments(Matrix& values) {
  Index count = 0;
  for (Index point = 1; point < values.rows(); ++point) {
    const double correlation = values.row(point).cwiseProduct(values.row(point - 1)).mean();
    values.row(count) = values.row(point) - correlation * values.row(point - 1);
    const double variance = values.row(count).cwiseAbs2().mean();
    if (variance > LEAST_OWN_VARIANCE) values.row(count++) *= 1 / std::sqrt(variance);
  }
  values.conservativeResize(count, Eigen::NoChange);
}

// The slowest estimate among the points and the increments of all groups. With `false_alarms`, only
// the significant ones take part.
std::optional<Autocorrelation> slowest(const MatrixView& samples,
                                       const std::vector<Index>& replicas,
                                       const PointGroups& groups,
                                       std::optional<double> false_alarms) {
  // Fewer leave the sum at lag one no degree of freedom.
  if (samples.cols() < SAMPLES_PER_LAG) return std::nullopt;
  const auto at_least = [](const Autocorrelation& found) {
    return found.factor * std::exp(-CAUTION * found.relative_error);
  };
  std::optional<Autocorrelation> result;
  const auto consider = [&](const Matrix& values) {
    if (values.rows() == 0) return;
    const Histories histories(values, replicas);
    const auto tests = static_cast<double>(2 * groups.size());
    if (false_alarms && !histories.is_correlated(*false_alarms / tests)) return;
    const Autocorrelation found = histories.estimate();
    if (false_alarms && found.factor < LEAST_FACTOR) return;
    if (!result || at_least(found) > at_least(*result)) result = found;
  };
  for (const std::vector<Index>& points : groups) {
    Matrix values = standardized(samples, points);
    consider(values);
    take_increments(values);
    consider(values);
  }
  return result;
}

}  // namespace

Autocorrelation autocorrelation_of(const MatrixView& samples, const std::vector<Index>& replicas,
                                   const PointGroups& groups) {
  return slowest(samples, replicas, groups, std::nullopt)
      .value_or(Autocorrelation{NAN, NAN, 0, NAN});
}

std::optional<Autocorrelation> significant_autocorrelation(const MatrixView& samples,
                                                           const std::vector<Index>& replicas,
                                                           const PointGroups& groups,
                                                           double false_alarms) {
  return slowest(samples, replicas, groups, false_alarms);
}

Autocorrelation autocorrelation_at(const MatrixView& samples, const std::vector<Index>& replicas,
                                   Index point) {
  const Matrix values = standardized(samples, {point});
  return values.rows() == 0 ? Autocorrelation{} : Histories(values, replicas).plain_estimate();
}

}  // namespace abic::average
