#include <nlopt.h>

#include <exception>
#include <limits>

#include "abic/core/error.h"
#include "abic/core/interruption.h"
#include "abic/covariance/solver.h"

namespace abic::covariance {
namespace {

// NLopt's variables are u = ln(1 + x), in which the Hessian is of order one at any size of x.
// Unlike the paper's p, they have no false stationary point at zero.
constexpr double HIGHEST_U = 60;
constexpr double FLAT_GRADIENT = 1e-4;
// A line search that ends in rounding is convergence, if the gradient is no steeper than this.
constexpr double ROUNDED_GRADIENT = 3e-3;
constexpr int RESTARTS = 8;

class Minimiser {
 public:
  Minimiser(const Solver& solver, Index held)
      : solver_(solver),
        held_(held),
        highest_(solver.largest().array().log1p().min(HIGHEST_U)),
        optimiser_(nlopt_create(NLOPT_LD_LBFGS, static_cast<unsigned>(solver.units().size())),
                   nlopt_destroy) {
    if (!optimiser_) throw RunError("NLopt has no L-BFGS");
    nlopt_set_min_objective(optimiser_.get(), evaluate, this);
    nlopt_set_lower_bounds1(optimiser_.get(), 0);
    nlopt_set_upper_bounds(optimiser_.get(), highest_.data());
    nlopt_set_ftol_abs(optimiser_.get(), 1e-11);
    nlopt_set_maxeval(optimiser_.get(), 2000);
    // By default it allocates 10 MB for each fit.
    nlopt_set_vector_storage(optimiser_.get(), 16);
  }

  // Returns whether it converged. Either way x becomes the best point seen.
  bool minimise(Vector data, Vector& x, double& objective) {
    data_ = std::move(data);
    best_ = x.unaryExpr([](double value) { return value > 0 ? std::log1p(value) : 0.0; });
    best_ = best_.cwiseMin(highest_);
    lowest_ = steepest_ = std::numeric_limits<double>::infinity();
    for (int attempt = 0; attempt < RESTARTS && steepest_ > FLAT_GRADIENT; ++attempt) {
      const double before = lowest_;
      Vector u = best_;
      // Its status says little: it reports rounding as failure, and a stalled search as success.
      double reached = 0;
      nlopt_optimize(optimiser_.get(), u.data(), &reached);
      if (failure_) std::rethrow_exception(failure_);
      if (!(lowest_ < before - 1e-10)) break;
    }
    x = best_.unaryExpr([](double value) { return std::expm1(value); });
    objective = lowest_;
    return steepest_ <= ROUNDED_GRADIENT;
  }

 private:
  // An exception must not pass through NLopt's C, so it waits until NLopt has returned.
  static double evaluate(unsigned size, const double* point, double* gradient, void* self) {
    Minimiser& minimiser = *static_cast<Minimiser*>(self);
    try {
      throw_if_stopped();
      return minimiser.objective(Eigen::Map<const Vector>(point, size), gradient);
    } catch (...) {
      minimiser.failure_ = std::current_exception();
      nlopt_force_stop(minimiser.optimiser_.get());
      return std::numeric_limits<double>::infinity();
    }
  }

  double objective(const Eigen::Map<const Vector>& u, double* gradient) {
    x_ = u.unaryExpr([](double value) { return std::expm1(std::max(value, 0.0)); });
    const double value = solver_.objective(data_, x_, gradient_);
    gradient_.array() *= 1 + x_.array();
    if (held_ >= 0) gradient_[held_] = 0;
    if (gradient != nullptr) std::copy(gradient_.begin(), gradient_.end(), gradient);
    if (value < lowest_) {
      lowest_ = value;
      best_ = u;
      // A gradient that points into a bound counts only as far as u can still move. HIGHEST_U
      // is no bound of the model's, and a fit that ends there has not converged.
      const Vector room = (highest_.array() < HIGHEST_U).select(highest_ - u, HIGHEST_U);
      steepest_ = gradient_.cwiseMin(u * 1e3).cwiseMax(room * -1e3).cwiseAbs().maxCoeff();
    }
    return value;
  }

  const Solver& solver_;
  Index held_;
  Vector highest_;
  std::unique_ptr<nlopt_opt_s, void (*)(nlopt_opt)> optimiser_;
  Vector data_, x_, gradient_, best_;
  std::exception_ptr failure_;
  double lowest_ = 0;
  // The largest component of the gradient at the best point, of those that the bound leaves free.
  double steepest_ = 0;
};

}  // namespace

void descend_with_nlopt(const Solver& solver, const Matrix& data, Descent& descent) {
  if (descent.unconverged.empty()) return;
  Minimiser minimiser(solver, descent.held);
  std::erase_if(descent.unconverged, [&](Index sample) {
    Vector x = descent.x.col(sample);
    const bool converged = minimiser.minimise(data.col(sample), x, descent.objective(0, sample));
    descent.x.col(sample) = x;
    return converged;
  });
}

}  // namespace abic::covariance
