#include "abic/covariance/fitter.h"

#include <algorithm>
#include <numeric>

#include "abic/core/batch.h"
#include "abic/core/error.h"
#include "covariance/multistart.h"

namespace abic::covariance {
namespace {

// For a model so costly that no pilot is affordable.
constexpr Index STARTS_WITHOUT_PILOT = 8;

bool extends(const Model& larger, const Model& smaller) {
  const auto same = [](const Term& left, const Term& right) {
    return left.shape == right.shape && left.values == right.values;
  };
  return smaller.q() > 0 && smaller.q() < larger.q() &&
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

std::vector<Index> first_numbers(Index count) {
  std::vector<Index> numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

}  // namespace

Fitter::Fitter(const Projection& projection, const std::vector<Model>& models, Optimizer optimizer)
    : base_(projection, projection.base()), optimizer_(optimizer), plans_(models.size()) {
  for (std::size_t i = 0; i < models.size(); ++i) {
    if (models[i].fixed) {
      with_place(models[i].place,
                 [&] { plans_[i].fixed.emplace(projection, base_.total() + *models[i].fixed); });
    } else if (models[i].q() > 0) {
      plans_[i].solver = make_solver(projection, base_, models[i]);
      plans_[i].nested = nested_in(models, i);
    }
  }
}

std::vector<Fits> Fitter::fit_each(const Matrix& residuals, Index samples,
                                   const Search& search) const {
  const Fits at_zero = base_.apply(residuals);
  std::vector<Fits> all;
  for (const Plan& plan : plans_) {
    Fits fits = plan.fixed ? plan.fixed->apply(residuals) : at_zero;
    if (plan.solver) {
      const Matrix data = plan.solver->reduce(residuals);
      Descent best = search(plan, data, all);
      plan.solver->move_to(data, best.x, samples, fits);
      fits.abic.array() += 2 * static_cast<double>(best.x.rows());
      fits.variance = fits.variance.cwiseMax(0);
      fits.theta = std::move(best.x);
      for (Index k = 0; k < fits.theta.rows(); ++k) fits.theta.row(k) *= plan.solver->units()[k];
      fits.failed = std::move(best.unconverged);
    }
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
    starts.insert(starts.begin(), std::move(start));
  }
  return starts;
}

std::vector<Fits> Fitter::fit_one(const Vector& residual) const {
  const auto search = [&](const Plan& plan, const Matrix& data, const std::vector<Fits>& earlier) {
    return descend_thoroughly(
        *plan.solver, optimizer_, data,
        starts_of(plan, data, earlier, first_numbers(plan.solver->pool_size())));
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
  for (const Plan& plan : plans_) {
    sizes.push_back(plan.solver ? pilot_size(*plan.solver, optimizer_) : 0);
  }
  const Index widest = std::accumulate(sizes.begin(), sizes.end(), Index{0},
                                       [](Index a, Index b) { return std::max(a, b); });
  const Matrix residuals = widest > 0 ? draw(widest) : Matrix();
  // Only θ is kept, for the models that extend this one.
  std::vector<Fits> earlier(plans_.size());
  for (std::size_t i = 0; i < plans_.size(); ++i) {
    Plan& plan = plans_[i];
    if (!plan.solver) continue;
    sizes[i] = std::min(sizes[i], residuals.cols());
    // It starts from the pilot's fits of the model that it extends.
    if (plan.nested) sizes[i] = std::min(sizes[i], sizes[*plan.nested]);
    if (sizes[i] == 0) {
      plan.starts = first_numbers(std::min(plan.solver->pool_size(), STARTS_WITHOUT_PILOT));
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
  for (const Plan& plan : plans_) counts.push_back(std::ssize(plan.starts) + !!plan.nested);
  return counts;
}

double Fitter::cost() const {
  double cycles = 0;
  for (const Plan& plan : plans_) {
    if (plan.fixed) cycles += static_cast<double>(base_.total().size()) / 16;
    if (plan.solver) cycles += descent_cost(*plan.solver, optimizer_);
  }
  return cycles;
}

}  // namespace abic::covariance
