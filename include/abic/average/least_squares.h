// Correlated least squares with Gaussian priors. The symbols are those of
// docs/averaging-method.md, and a matrix has one point to a column.
#pragma once

#include <exception>
#include <span>

#include "abic/average/analysis.h"
#include "abic/average/jacobian_factor.h"
#include "abic/average/window.h"

namespace abic::average {

enum class Failure {
  none,
  not_finite,
  no_convergence,
  no_minimum,
  observable_not_finite,
  data_too_precise,
  ill_conditioned,
  hopeless,
  undetermined,
};

// The cause in words, as in "the fit did not converge".
std::string_view describe(Failure failure);

// What BPIC and PPIC add to their leading terms, after optimal truncation.
struct Corrections {
  double bpic = 0;
  // NaN without samples.
  double ppic = NAN;
  Failure failure = Failure::none;
};

// The neighbourhood of a minimum: where every parameter is within half its standard deviation, and
// χ² + χ²_prior is no lower. A descent that enters it would only find that minimum again.
struct Bowl {
  Vector parameters;
  Vector sds;
  double objective = 0;
};

// When a descent gives up.
struct Patience {
  // Far more than a fit needs, even along a narrow valley; it only ends one that runs away.
  int evaluations = 20'000;
  std::span<const Bowl> known = {};
};

// Minimises χ² + χ²_prior. It is kept from fit to fit for its work space.
class LeastSquares {
 public:
  // Takes the window's first `points` as the data. Both arguments must outlive their use.
  void bind(const CompiledModel& model, const Window& window, Index points);
  // Finds the minimum that `start` leads to. If it gives up, the failure is no_convergence. Throws
  // Interrupted if a stop is requested.
  Failure descend_from(const Vector& start, const Patience& patience = {});
  // Goes back to a minimum that a descent found. All but corrections() then describe it.
  void return_to(const Vector& minimum);
  // χ² + χ²_prior at these parameters, or infinity.
  double objective_at(const Vector& parameters);
  // The same, after setting those that enter linearly to their best values.
  double solve_linear(Vector& parameters);

  // The rest describe the minimum, after a success.
  const Vector& parameters() const { return parameters_; }
  // r.
  Eigen::VectorBlock<const Vector> data_residuals() const { return residuals_.head(points_); }
  // The χ² of the data alone, which the inputs are part of.
  double chi2() const {
    return data_residuals().squaredNorm() + residuals_.tail(model_->inputs).squaredNorm();
  }
  double prior_chi2() const { return prior_residuals().head(model_->k()).squaredNorm(); }
  double objective() const { return residuals_.squaredNorm(); }
  // The log of the data's probability density under the model, by Laplace's method with C.
  double log_evidence() const;
  // Whether the model does not change at all with some parameter, so that no descent moves it.
  bool is_on_flat_spot() const;
  Bowl bowl() const;
  bool is_in(std::span<const Bowl> bowls) const;
  // The factors that give the Gauss-Newton covariance C, its determinant and tr(P C).
  const JacobianFactor& factor() const { return factor_; }
  Corrections corrections();

 private:
  // The largest effect of rounding that a result may have, in standard deviations.
  static constexpr double MOST_ROUNDING = 0.01;

  // The root mean square effects of rounding, in standard deviations.
  struct Rounding {
    // Through the model's values and the parameters' own last digits.
    double of_values = 0;
    // Through the Jacobian.
    double of_jacobian = 0;
  };

  // Whether Newton's method gives up at its first setback.
  enum class Effort { quick, thorough };

  struct BentStep {
    Vector change;
    // The fall of χ² + χ²_prior that a linear model promises.
    double promise = NAN;
    // Whether it bends little enough to be worth a try.
    bool is_sound = false;
  };

  // The terms of the corrections that come from second and third derivatives.
  struct Skew;

  // least_squares.cpp
  Failure descend(const Vector& start);
  Failure newton(Effort effort);
  Failure factor_hessian();
  void update_residuals();
  void whiten_jacobian();
  bool update_factor();
  MatrixView second_derivatives(const Matrix& directions, Index row);
  // levenberg_marquardt.cpp
  Failure levenberg_marquardt(const Vector& start, double tolerance);
  static int supply_minpack(void* self, int rows, int count, const double* parameters,
                            double* residuals, double* jacobian, int stride, int wanted);
  // geodesic_descent.cpp
  Failure geodesic_descent(const Vector& start, double tolerance, bool is_near);
  BentStep bent_step(Vector residuals, double damping);
  // kinks.cpp
  Failure descend_to_kink();
  Failure choose_side_of_kink();
  // rounding.cpp
  Rounding rounding();
  double rounding_through(const Matrix& m) const;
  Failure with_rounding_as_cause(Failure failure);
  // corrections.cpp
  Skew skew(const Matrix& directions, const Matrix& basis);
  double sum_over_samples(Matrix& projectors);

  Eigen::VectorBlock<const Vector> prior_residuals() const {
    return residuals_.tail(parameters_.size());
  }

  const CompiledModel* model_ = nullptr;
  const Window* window_ = nullptr;
  Index points_ = 0;
  Evaluator evaluator_;
  // Window::point_weights of the data, once rounding() has needed them.
  Vector point_weights_;
  // What is left of the descent's patience.
  Patience patience_;

  Vector parameters_;
  // ȳ - f.
  Matrix misfit_;
  // r, and then (p - a) / width. Newton's method takes its last step on these too, so they are
  // those of the minimum even where no double is near enough to it.
  Vector residuals_;
  JacobianFactor factor_;
  // Whether Σ differs from C. If so, q = W'r is in `pull_`, and Σ = (U V)'(U V) with U in
  // `hessian_whitener_`.
  bool has_curvature_ = false;
  Matrix pull_;
  Matrix hessian_whitener_;

  // Work space.
  // W (ȳ - f), perhaps with J below it, and the parameters that they belong to.
  Matrix whitened_residuals_;
  Vector whitened_at_;
  Matrix whitened_jacobian_;
  JacobianFactor work_factor_;
  Vector minpack_numbers_;
  std::vector<int> minpack_pivots_;
  // An exception that waits for MINPACK, which is C, to return.
  std::exception_ptr interruption_;
  Matrix projections_;
};

}  // namespace abic::average
