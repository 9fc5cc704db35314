#include "covariance/scoring_search.h"

#include <algorithm>
#include <cmath>
#include <vector>

namespace abic::covariance {
namespace {

// A term at zero is left out of a Newton step if its squares are below this share of its trace.
constexpr double NEARLY_FREE = 0.8;
// A Newton step that lowers the objective by g, and changes no variance by more than a share c,
// ends within about NEWTON_ERROR g c² of the minimum, if c is below SHORT_STEP.
constexpr double SHORT_STEP = 0.1, NEWTON_ERROR = 0.1;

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
  if (score.expected_information.size() > 0 && space.held < 0) {
    return take_newton_step(score, scale, std::max(tolerance, score.rounding * score.rounding));
  }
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

// At a minimum the scale is one, and twice the information less its expectation is the Hessian.
// Where that is not positive definite, the step leans towards the information, which always is.
bool Search::take_newton_step(const Score& score, const Vector& scale, double tolerance) {
  objective = score.objective;
  x = trial;
  std::vector<Index> free;
  for (Index k = 0; k < x.size(); ++k) {
    if (x[k] > 0 || score.squares[k] > NEARLY_FREE * score.traces[k]) free.push_back(k);
  }
  if (free.empty()) return true;
  const Vector scales = scale(free), traces = score.traces(free);
  const Vector gradient = traces - Vector(score.squares(free));
  Matrix information(traces.size(), traces.size()), excess(traces.size(), traces.size());
  for (Index i = 0; i < traces.size(); ++i) {
    for (Index j = 0; j < traces.size(); ++j) {
      information(i, j) = scales[i] * scales[j] * score.information(free[i], free[j]);
      excess(i, j) = information(i, j) - score.expected_information(free[i], free[j]);
    }
    information(i, i) = std::max(information(i, i), 1e-6 * traces[i] * traces[i]);
  }
  Matrix hessian;
  bool is_exact = false;
  for (const double share : {1.0, 0.8, 0.5, 0.0}) {
    hessian = information + share * excess;
    is_exact = share == 1;
    if (share == 0 || Cholesky::of(hessian)) break;
  }
  const SearchSpace unbounded{Vector::Constant(traces.size(), HUGE_VAL), {}};
  const Vector step = bounded_step(hessian, gradient, x(free), unbounded);
  trial(free) += step;
  const double gain = -step.dot(gradient + hessian * step / 2);
  const Vector expected = score.expected_information.diagonal()(free);
  const double change = (step.array() * expected.array() / traces.array()).abs().maxCoeff();
  if (!(is_exact && change < SHORT_STEP &&
        NEWTON_ERROR * gain * change * change < 10 * tolerance)) {
    return -gradient.dot(step) < tolerance;
  }
  x = trial;
  objective -= gain;
  return true;
}

}  // namespace abic::covariance
