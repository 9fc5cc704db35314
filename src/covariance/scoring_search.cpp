#include "covariance/scoring_search.h"

#include <algorithm>
#include <cmath>

namespace abic::covariance {
namespace {

// The step p within the bounds that minimises gradient'p + p' hessian p / 2. It takes coordinate
// descent, which a singular Hessian cannot hurt.
Vector bounded_step(const Matrix& hessian, Vector gradient, const Vector& x,
                    const SearchSpace& space) {
  Vector step = Vector::Zero(x.size());
  double gain = 0;
  for (int sweep = 0; sweep < 500; ++sweep) {
    double sweep_gain = 0;
    for (Index k = 0; k < x.size(); ++k) {
      const double moved =
          std::min(space.largest[k] - x[k], std::max(-x[k], step[k] - gradient[k] / hessian(k, k)));
      const double change = moved - step[k];
      if (change == 0 || k == space.held) continue;
      step[k] = moved;
      gradient += change * hessian.row(k).transpose();
      sweep_gain += change * change * hessian(k, k);
    }
    gain += sweep_gain;
    if (sweep_gain <= 1e-6 * gain) break;
  }
  return step;
}

// A BFGS update with the last step makes the final convergence faster than linear.
void correct(Matrix& hessian, const Vector& step, const Vector& gradient_change) {
  const Vector expected = hessian.lazyProduct(step);
  const double seen = gradient_change.dot(step), assumed = expected.dot(step);
  if (!(seen > 0.01 * assumed && assumed > 0)) return;
  hessian.noalias() += (gradient_change / seen) * gradient_change.transpose();
  hessian.noalias() -= (expected / assumed) * expected.transpose();
}

}  // namespace

bool Search::advance(const Score& score, const SearchSpace& space, double tolerance) {
  // Near the minimum the objective's rounding is larger than its changes.
  const double rounding = score.rounding + 1e-11 * (1 + std::abs(score.objective));
  const bool is_impossible = std::isinf(score.objective) && std::isfinite(objective);
  if (is_impossible || !(score.objective <= objective + rounding)) {
    trial = x + 0.3 * (trial - x);
    return false;
  }
  const Vector gradient = score.traces - score.squares;
  // The information is right at a minimum. Scaled like this, it also makes the step exact for a
  // single rank-one term at any distance.
  const auto traces = score.traces.array(), squares = score.squares.array();
  const Vector scale = (space.is_a_size && traces > 0 && squares >= 0)
                           .select((traces / squares.max(1e-300)).sqrt(), 1);
  Matrix hessian = scale.asDiagonal() * score.information * scale.asDiagonal();
  hessian.diagonal() =
      hessian.diagonal().cwiseMax(1e-6 * score.traces.cwiseAbs2()).cwiseMax(1e-300);
  // A factor on M also enters as √x, whose slope changes so fast near zero that a long step says
  // nothing of the curvature at its end.
  const bool is_short =
      (space.is_a_size || (trial - x).array().abs() <= x.cwiseMin(trial).array()).all();
  if (objective - score.objective < 0.1 && is_short) {
    correct(hessian, trial - x, gradient - gradient_);
  }
  objective = score.objective;
  x = trial;
  gradient_ = gradient;
  const Vector step = bounded_step(hessian, gradient, x, space);
  trial = x + step;
  return -gradient.dot(step) < std::max(tolerance, score.rounding * score.rounding);
}

}  // namespace abic::covariance
