#include "abic/covariance/fitter.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "abic/core/batch.h"
#include "abic/core/error.h"
#include "abic/core/interruption.h"
#include "abic/covariance/rounding.h"
#include "covariance/multistart.h"

namespace abic::covariance {
namespace {

// The most starts of a model so costly that no pilot is affordable.
constexpr Index STARTS_WITHOUT_PILOT = 8;
// The solvers' searches end a little past this x.
constexpr double LARGEST_X = 1e25;
// A solver's shortcut may magnify rounding this much, for an error of 2e-6 at the very worst.
constexpr double LARGEST_MAGNIFICATION = 1e10;
// A fixed model's χ² is taken as a difference from that at θ = 0 only while this, and its x, are
// below this size.
constexpr double LARGEST_FOR_DIFFERENCE = 1e6;

bool extends(const Model& larger, const Model& smaller) {
  const auto same = [](const Term& left, const Term& right) {
    return left.shape == right.shape && left.values == right.values && left.blocks == right.blocks;
  };
  return smaller.q() > 0 && smaller.q() < larger.q() && smaller.doubts.size() == 0 &&
         smaller.terms.size() <= larger.terms.size() && smaller.fixed == larger.fixed &&
         std::equal(smaller.terms.begin(), smaller.terms.end(), larger.terms.begin(), same);
}

// The largest of the earlier models that this one extends.
std::optional<std::size_t> nested_in(const std::vector<Model>& models, std::size_t position) {
  std::optional<std::size_t> nested;
  for (std::size_t earlier = position; earlier-- > 0;) {
    if ((!nested || models[earlier].q() > models[*nested].q()) &&
        extends(models[position], models[earlier])) {
      nested = earlier;
    }
  }
  return nested;
}

// The θ for which the model's one term gives this Vm, if there is one.
std::optional<double> theta_giving(const BlockDiagonal& fixed, const Model& model) {
  if (model.q() != 1 || model.terms.empty() || model.fixed) return {};
  const Term& term = model.terms.front();
  const double theta = fixed.diagonal().sum() / term.diagonal().sum();
  const Eigen::ArrayXXd wanted = fixed.dense();
  if (((wanted - theta * term.dense().array()).abs() <= 1e-14 * wanted.abs()).all()) return theta;
  return {};
}

std::vector<Index> first_numbers(Index count) {
  std::vector<Index> numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

// Sets one sample's L, shifts and variances from its θ, in forms that do not cancel.
void evaluate_exactly(const TotalCovariance& total, const Matrix& residuals, Index sample,
                      Fits& fits) {
  const JointFactor joint = total.at(fits.theta.col(sample));
  const Vector whitened = joint.total.whiten(residuals.col(sample));
  fits.abic(0, sample) = likelihood_constant(joint.total) + whitened.squaredNorm();
  fits.shift.col(sample) = joint.loadings.lazyProduct(whitened);
  fits.variance.col(sample) = joint.variance;
}

}  // namespace

Fitter::Fitter(const Projection& projection, const std::vector<Model>& models, Optimizer optimizer,
               Use use)
    : projection_(projection),
      base_({projection.base_factor, projection.targets_given_base.loadings,
             projection.targets_given_base.remaining.diagonal()}),
      optimizer_(optimizer),
      plans_(models.size()) {
  const Vector prior = projection.prior_variance();
  for (Index j = 0; j < prior.size(); ++j) {
    if (prior[j] > 0) shrinkage_ = std::max(shrinkage_, prior[j] / base_.variance()[j]);
  }
  for (std::size_t i = 0; i < models.size(); ++i) {
    throw_if_stopped();
    Plan& plan = plans_[i];
    plan.total = std::make_unique<TotalCovariance>(projection, models[i]);
    if (models[i].fixed && models[i].doubts.size() == 0) {
      plan.fixed.emplace(plan.total->at(Vector::Zero(models[i].q())));
    }
    if (models[i].q() > 0) {
      plan.solver = make_solver(*plan.total, plan.fixed ? *plan.fixed : base_, use);
      plan.nested = nested_in(models, i);
    }
  }
}

void Fitter::find_scaled_model(Plan& plan) const {
  const Model& model = plan.total->model();
  if (!model.fixed || !plan.fixed || projection_.is_refined) return;
  for (std::size_t i = 0; i < plans_.size() && !plan.scaled; ++i) {
    const Solver* solver = plans_[i].solver.get();
    if (solver == nullptr || !solver->chi2_weights(0)) continue;
    const double theta = theta_giving(*model.fixed, plans_[i].total->model()).value_or(INFINITY);
    const double x = theta / solver->units()[0];
    if (!(x < LARGEST_FOR_DIFFERENCE)) continue;
    plan.scaled = i;
    plan.chi2_weights = solver->chi2_weights(x).value_or(Vector()).transpose();
  }
}

// Whitening a residual leaves an error of EPSILON times its largest ratio to the sd that its
// experiment has once the others are known. A fixed Vm widens that sd, but a fitted one may not.
void Fitter::require_resolved(const Matrix& residuals, Index samples) const {
  const Vector largest = residuals.leftCols(samples).cwiseAbs().rowwise().maxCoeff();
  const auto ratios_under = [&](const Vector& precision) -> Vector {
    return largest.cwiseProduct(precision.cwiseSqrt());
  };
  if (ratios_under(projection_.base_precision).maxCoeff() <= 10 * WIDEST_RATIO) return;
  for (const Plan& plan : plans_) {
    const Vector ratios = ratios_under(plan.fixed ? plan.fixed->factor().inverse_diagonal()
                                                  : projection_.base_precision);
    Index worst = 0;
    if (ratios.maxCoeff(&worst) <= 10 * WIDEST_RATIO) continue;
    throw InputError(
        "the residuals are too large for their uncertainties: that of \"{}\" is {:.1g} standard "
        "deviations, and its rounding would hide the others; check the units",
        projection_.responses.experiment_names[worst], ratios[worst]);
  }
}

// Evaluates again the samples for which the solver's shortcut has cancelled, or which it has left.
void Fitter::mend_rounding(const Plan& plan, const Matrix& residuals, const Fits& at_zero,
                           Index samples, Fits& fits) const {
  const double condition = plan.solver->shortcut_condition();
  const auto is_accurate = [&](double likelihood_at_zero, const auto& theta) {
    const double chi2 = likelihood_at_zero - (plan.fixed ? *plan.fixed : base_).constant();
    return condition * std::max(chi2, shrinkage_) + plan.total->rounding_rates().dot(theta) <=
           LARGEST_MAGNIFICATION;
  };
  const std::string& place = plan.total->model().place;
  const Vector largest_theta = fits.theta.leftCols(samples).rowwise().maxCoeff();
  if (!(largest_theta.cwiseQuotient(plan.solver->units()).maxCoeff() <= LARGEST_X)) {
    throw InputError::at(place,
                         "the residuals call for a Vm too large beside G M G' + Ve to be fitted; "
                         "check the units");
  }
  if (is_accurate(at_zero.abic.leftCols(samples).maxCoeff(), largest_theta)) return;
  for (Index sample = 0; sample < samples; ++sample) {
    if (is_accurate(at_zero.abic(0, sample), fits.theta.col(sample))) continue;
    throw_if_stopped();
    evaluate_exactly(*plan.total, residuals, sample, fits);
    // A solver with no shortcut has the whole of L in its objective, even what no θ can change.
    if (std::isinf(condition) && fits.abic(0, sample) > LARGEST_COMPARABLE_ABIC) {
      throw InputError::at(place,
                           "the residuals are too large for it: its ABIC is {:.1g}, whose rounding "
                           "hides the best θ; check the units",
                           fits.abic(0, sample));
    }
  }
}

std::vector<Fits> Fitter::fit_each(const Matrix& residuals, Index samples,
                                   const Search& search) const {
  require_resolved(residuals, samples);
  // The solvers' data, and their squares, for the models that others are multiples of.
  std::map<std::size_t, std::pair<Matrix, Matrix>> reduced;
  Matrix chi2_at_zero;
  for (const Plan& plan : plans_) {
    if (!plan.scaled || reduced.contains(*plan.scaled)) continue;
    auto& [data, squares] = reduced[*plan.scaled];
    data = plans_[*plan.scaled].solver->reduce(residuals);
    squares = data.cwiseAbs2();
    // For a term of full rank, these are the whitened residuals.
    if (data.rows() == residuals.rows()) chi2_at_zero = squared_norms(data);
  }
  if (chi2_at_zero.size() == 0) chi2_at_zero = base_.chi2(residuals);
  const Fits at_zero = base_.apply(residuals, chi2_at_zero);
  const auto fixed_chi2 = [&](const Plan& plan, const FixedAdjustment& fixed) -> Matrix {
    if (!plan.scaled) return fixed.chi2(residuals);
    const Matrix& squares = reduced[*plan.scaled].second;
    Matrix difference = chi2_at_zero - transform_batch(plan.chi2_weights, squares);
    const auto is_accurate = chi2_at_zero.array() < LARGEST_FOR_DIFFERENCE;
    if (is_accurate.all()) return difference;
    return is_accurate.select(difference, fixed.chi2(residuals));
  };
  std::vector<Fits> all;
  for (const Plan& plan : plans_) {
    Fits fits = plan.fixed ? plan.fixed->apply(residuals, fixed_chi2(plan, *plan.fixed)) : at_zero;
    if (plan.solver) {
      const Fits at_fixed = plan.fixed ? fits : Fits();
      Matrix data = std::move(reduced[all.size()].first);
      if (data.size() == 0) data = plan.solver->reduce(residuals);
      Descent best = search(plan, data, all);
      plan.solver->move_to(data, best.x, fits);
      fits.theta = std::move(best.x);
      for (Index k = 0; k < fits.theta.rows(); ++k) fits.theta.row(k) *= plan.solver->units()[k];
      mend_rounding(plan, residuals, plan.fixed ? at_fixed : at_zero, samples, fits);
      fits.abic.array() += 2 * static_cast<double>(fits.theta.rows());
      fits.failed = std::move(best.unconverged);
    }
    // The columns past the samples were not fitted, and must not look like huge residuals.
    fits.abic.rightCols(fits.abic.cols() - samples).setZero();
    all.push_back(std::move(fits));
  }
  return all;
}

std::vector<Matrix> Fitter::starts_of(const Plan& plan, const Matrix& data,
                                      const std::vector<Fits>& earlier,
                                      const std::vector<Index>& numbers) {
  std::vector<Matrix> starts;
  if (!numbers.empty()) starts = plan.solver->starts(data, numbers);
  if (plan.nested) {
    const Matrix& theta = earlier[*plan.nested].theta;
    const Vector& units = plan.solver->units();
    Matrix start(units.size(), data.cols());
    for (Index k = 0; k < theta.rows(); ++k) {
      start.row(k) = theta.row(k).head(data.cols()) * (1 / units[k]);
    }
    start.bottomRows(units.size() - theta.rows()).setZero();
    // A factor on M changes nothing at 1.
    const Model& model = plan.total->model();
    for (Index k = std::ssize(model.terms); k < units.size(); ++k) {
      if (model.theta_meanings()[k] == ThetaMeaning::factor) start.row(k).setConstant(1 / units[k]);
    }
    starts.insert(starts.begin(), std::move(start));
  }
  return starts;
}

std::vector<Fits> Fitter::fit_one(const Vector& residual, std::optional<Index> most_starts) const {
  const auto search = [&](const Plan& plan, const Matrix& data, const std::vector<Fits>& earlier) {
    const Index pool = plan.solver->pool_size(), count = std::min(pool, most_starts.value_or(pool));
    return descend_thoroughly(*plan.solver, optimizer_, data,
                              starts_of(plan, data, earlier, first_numbers(count)));
  };
  return fit_each(constant_batch(residual, BATCH_STEP), 1, search);
}

std::vector<Fits> Fitter::fit(const Matrix& residuals, Index samples) const {
  const auto search = [&](const Plan& plan, const Matrix& data, const std::vector<Fits>& earlier) {
    return descend_from_each(*plan.solver, optimizer_, data, samples,
                             starts_of(plan, data, earlier, plan.starts));
  };
  return fit_each(residuals, samples, search);
}

void Fitter::choose_starts(const std::function<Matrix(Index)>& draw) {
  std::vector<Index> sizes;
  for (Plan& plan : plans_) {
    find_scaled_model(plan);
    sizes.push_back(plan.solver ? pilot_size(*plan.solver, optimizer_) : 0);
  }
  const Index widest = sizes.empty() ? 0 : std::ranges::max(sizes);
  const Matrix residuals = widest > 0 ? draw(widest) : Matrix();
  if (widest > 0) require_resolved(residuals, residuals.cols());
  // Only θ is kept, for the models that extend this one.
  std::vector<Fits> earlier(plans_.size());
  for (std::size_t i = 0; i < plans_.size(); ++i) {
    Plan& plan = plans_[i];
    if (!plan.solver) continue;
    sizes[i] = std::min(sizes[i], residuals.cols());
    // It starts from the pilot's fits of the model that it extends.
    if (plan.nested) sizes[i] = std::min(sizes[i], sizes[*plan.nested]);
    if (sizes[i] == 0) {
      plan.starts = first_numbers(std::min(
          {plan.solver->pool_size(), 2 * plan.solver->first_starts(), STARTS_WITHOUT_PILOT}));
      continue;
    }
    const Matrix data = plan.solver->reduce(residuals.leftCols(sizes[i]));
    Pilot pilot = run_pilot(*plan.solver, optimizer_, data, starts_of(plan, data, earlier, {}));
    plan.starts = std::move(pilot.starts);
    earlier[i].theta = plan.solver->units().asDiagonal() * pilot.x;
  }
}

std::vector<Index> Fitter::start_counts() const {
  std::vector<Index> counts;
  counts.reserve(plans_.size());
  for (const Plan& plan : plans_) counts.push_back(std::ssize(plan.starts) + (plan.nested ? 1 : 0));
  return counts;
}

double Fitter::cost() const {
  double cycles = 0;
  for (const Plan& plan : plans_) {
    // Whitening takes r² / 2 multiply-adds, counted at eight a cycle.
    if (plan.fixed) cycles += static_cast<double>(base_.factor().lower().size()) / 16;
    if (plan.solver) cycles += descent_cost(*plan.solver, optimizer_);
  }
  return cycles;
}

}  // namespace abic::covariance
