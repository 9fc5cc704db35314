// Correlated least squares with Gaussian priors. The symbols are those of
// docs/averaging-method.md, and a matrix has one point to a column.
#pragma once

#include "abic/average/analysis.h"
#include "abic/average/observations.h"

namespace abic::average {

enum class Failure { none, not_finite, no_convergence, no_minimum, observable_not_finite };

// As in "the fit did not converge".
std::string_view describe(Failure failure);

// What BPIC and PPIC add to their leading terms, after optimal truncation.
struct Corrections {
  double bpic = 0;
  // NaN without samples.
  double ppic = 0;
};

// It is kept from fit to fit for its work space.
class LeastSquares {
 public:
  // Fits the window's first `points` from the prior means, or failing that from other starts.
  // After a success, the functions below describe the minimum while both arguments last.
  Failure fit(const CompiledModel& model, const Window& window, Index points);

  const Vector& parameters() const { return parameters_; }
  // Of the data alone.
  double chi2() const { return residuals().squaredNorm(); }
  double prior_chi2() const;
  // V, where V'V is the Gauss-Newton covariance of the parameters.
  Matrix covariance_root() const;
  Corrections corrections();

 private:
  Failure descend_from(const Vector& start);
  Failure levenberg_marquardt(const Vector& start, double tolerance);
  Failure newton();
  static int supply_minpack(void* self, int rows, int count, const double* parameters,
                            double* residuals, double* jacobian, int stride, int wanted);
  void update_residuals();
  double sum_over_samples(const Matrix& directions, double offset);

  Eigen::Ref<const Eigen::RowVectorXd> residuals() const { return residuals_.row(0).head(points_); }
  MatrixView jacobian() const { return jacobian_.leftCols(points_); }

  const CompiledModel* model_ = nullptr;
  const Window* window_ = nullptr;
  Index points_ = 0;
  Evaluator evaluator_;

  Vector parameters_;
  // The diagonal of P.
  Vector precisions_;
  // The mean less the model, and r.
  Matrix misfit_;
  Matrix residuals_;
  // J', and J'J.
  Matrix jacobian_;
  Matrix normal_;
  // q, and F2.
  Matrix pull_;
  const Matrix* curvatures_ = nullptr;
  // V, where V'V is Σ.
  Matrix sigma_root_;

  Vector minpack_numbers_;
  std::vector<int> minpack_pivots_;
  Matrix projections_;
};

}  // namespace abic::average
