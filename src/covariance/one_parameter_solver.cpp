// Vm = θ B. Let B w = λ A w, with W'AW = I. Then W'Vt W = I + θΛ is diagonal for every θ, so with
// z = W'd and e = W'c, and with the largest λ scaled to one,
//   objective = Σ ln(1 + x λ) + z² / (1 + x λ)
//   gradient  = −Σ ρ u,  Hessian = Σ ρ² (2u + 1),  where ρ = λ / (1 + x λ), u = z² / (1 + x λ) − 1
//   shift     = shift(0)    − Σ e z x λ / (1 + x λ)
//   variance  = variance(0) + Σ e² x λ / (1 + x λ)
// Each costs O(r), and the sums leave out the λ that are zero. A grid finds the objective's basins,
// and safeguarded Newton steps finish.
#include <limits>

#include "abic/core/batch.h"
#include "abic/core/simd_targets.h"
#include "covariance/solvers.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "covariance/one_parameter_solver.cpp"
#include <hwy/foreach_target.h>

#include "abic/core/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace abic::covariance::HWY_NAMESPACE {

using namespace abic::HWY_NAMESPACE;

using Lanes = hn::Vec<Doubles>;
// Far below a minimum a step multiplies x by 1.5, so these reach any x that the fitter accepts.
constexpr int NEWTON_STEPS = 200;

// The lowest and the second lowest local minimum over the grid, or the lowest twice.
void find_basins(const Vector& grid, const Matrix& objective, Matrix& lowest, Matrix& second) {
  const Doubles d;
  const Lanes infinity = hn::Set(d, std::numeric_limits<double>::infinity());
  for (Index column = 0; column < objective.cols(); column += LANES) {
    Lanes best = infinity, next = infinity, best_x = hn::Zero(d), next_x = hn::Zero(d);
    Lanes before = infinity, here = hn::Load(d, &objective(0, column));
    for (Index point = 0; point < grid.size(); ++point) {
      const Lanes after =
          point + 1 < grid.size() ? hn::Load(d, &objective(point + 1, column)) : infinity;
      const Lanes dip = hn::IfThenElse(hn::And(here < before, here <= after), here, infinity);
      const Lanes x = hn::Set(d, grid[point]);
      next_x = hn::IfThenElse(dip < best, best_x, hn::IfThenElse(dip < next, x, next_x));
      next = hn::Min(next, hn::Max(best, dip));
      best_x = hn::IfThenElse(dip < best, x, best_x);
      best = hn::Min(best, dip);
      before = here;
      here = after;
    }
    hn::Store(best_x, d, &lowest(0, column));
    hn::Store(hn::IfThenElse(next < infinity, next_x, best_x), d, &second(0, column));
  }
}

// Takes each point from a minimum of the grid to the minimum between its neighbours, and bisects
// where Newton's step would leave that bracket. `unconverged` gets ones and zeros.
void newton(const Vector& spectrum, const Matrix& z, const Vector& grid, double tolerance,
            Matrix& points, Matrix& unconverged) {
  const Doubles d;
  const Lanes zero = hn::Zero(d), one = hn::Set(d, 1), first = hn::Set(d, grid[1]);
  const Lanes ratio = hn::Set(d, grid[2] / grid[1]), last = hn::Set(d, grid[grid.size() - 1]);
  for (Index column = 0; column < z.cols(); column += LANES) {
    Lanes x = hn::Load(d, &points(0, column));
    Lanes low = hn::IfThenElseZero(x > first, x / ratio);
    Lanes high = hn::IfThenElse(x < last, hn::Max(first, x * ratio), hn::Set(d, 1e30));
    auto live = hn::Not(hn::IsNaN(x));
    for (int step = 0; step < NEWTON_STEPS && !hn::AllFalse(d, live); ++step) {
      Lanes gradient = zero, hessian = zero;
      for (Index i = 0; i < spectrum.size(); ++i) {
        const Lanes lambda = hn::Set(d, spectrum[i]), z_i = hn::Load(d, &z(i, column));
        const Lanes shrink = one / hn::MulAdd(x, lambda, one);
        const Lanes rate = lambda * shrink, surprise = hn::MulSub(z_i * z_i, shrink, one);
        gradient = hn::NegMulAdd(rate, surprise, gradient);
        hessian = hn::MulAdd(rate * rate, surprise + surprise + one, hessian);
      }
      low = hn::IfThenElse(gradient < zero, x, low);
      high = hn::IfThenElse(gradient < zero, high, x);
      const Lanes move = gradient / hessian, proposal = x - move;
      const auto is_safe = hn::And(hessian > zero, hn::And(proposal >= low, proposal <= high));
      const Lanes middle = hn::Min(hn::Set(d, 0.5) * (low + high), hn::MulAdd(x, ratio, first));
      x = hn::IfThenElse(live, hn::IfThenElse(is_safe, proposal, middle), x);
      const Lanes at_stake = hn::Abs(gradient * hn::IfThenElse(is_safe, move, high - low));
      live = hn::And(live, at_stake > hn::Set(d, tolerance));
    }
    hn::Store(x, d, &points(0, column));
    hn::Store(hn::IfThenElseZero(live, one), d, &unconverged(0, column));
  }
}

// The objective at x and, if there is room for them, each x λ / (1 + x λ).
void evaluate(const Vector& spectrum, const Matrix& z, const Matrix& points, Matrix& objective,
              Matrix& shares) {
  const Doubles d;
  const Lanes one = hn::Set(d, 1);
  for (Index column = 0; column < z.cols(); column += LANES) {
    const Lanes x = hn::Load(d, &points(0, column));
    Lanes sum = hn::Zero(d), product = one;
    for (Index i = 0; i < spectrum.size(); ++i) {
      const Lanes added = x * hn::Set(d, spectrum[i]), z_i = hn::Load(d, &z(i, column));
      const Lanes shrink = one / (one + added);
      if (shares.size() > 0) hn::Store(added * shrink, d, &shares(i, column));
      sum = hn::MulAdd(z_i * z_i, shrink, sum);
      product *= one + added;
      // Ten factors of up to 1e30 cannot overflow.
      if (i % 10 == 9 || i + 1 == spectrum.size()) {
        sum += hn::Log(d, product);
        product = one;
      }
    }
    hn::Store(sum, d, &objective(0, column));
  }
}

}  // namespace abic::covariance::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace abic::covariance {
namespace {

HWY_EXPORT(find_basins);
HWY_EXPORT(newton);
HWY_EXPORT(evaluate);

constexpr double POINTS_PER_DECADE = 4;

// Zero, and then from where the largest λ begins to matter to well past where the smallest does.
Vector grid_for(const Vector& spectrum, double reach) {
  const double first = 0.03, last = std::min(reach, 300 / spectrum.minCoeff());
  Vector grid(2 + static_cast<Index>(POINTS_PER_DECADE * std::log10(last / first)));
  grid[0] = 0;
  for (Index i = 1; i < grid.size(); ++i) {
    grid[i] = first * std::pow(10, static_cast<double>(i - 1) / POINTS_PER_DECADE);
  }
  return grid;
}

class OneParameterSolver : public Solver {
 public:
  OneParameterSolver(const FixedAdjustment& base, const Term& term) {
    const Spectrum spectrum = whitened_spectrum(term, base.factor());
    units_ = Vector::Constant(1, 1 / spectrum.values[0]);
    const Index rank = (spectrum.values.array() > 0).count();
    spectrum_ = spectrum.values.head(rank) * units_[0];
    basis_ = base.factor().unwhitened_rows(spectrum.vectors.topRows(rank));
    const Matrix cross = base.loadings() * spectrum.vectors.topRows(rank).transpose();
    shift_loss_ = -cross;
    variance_gain_ = cross.cwiseAbs2();

    // The least eigenvalues of a singular dense matrix are its rounding, and no place for a search.
    const bool is_exact = term.shape != Term::Shape::dense || rank == base.experiments();
    grid_ = grid_for(spectrum_, is_exact ? 1e24 : 1e10);
    const Eigen::ArrayXXd added = grid_ * spectrum_.transpose();
    grid_constants_ = added.log1p().rowwise().sum();
    grid_weights_ = 1 / (1 + added);
  }

  // The grid, and a few Newton steps of one division for each λ.
  double cost() const override { return 100 + 10 * static_cast<double>(spectrum_.size()); }

  Matrix reduce(const Matrix& residuals) const override {
    return transform_batch(basis_, residuals);
  }

  Index pool_size() const override { return 2; }

  std::vector<Matrix> starts(const Matrix& z, std::span<const Index> numbers) const override {
    Matrix objective = constant_batch(grid_constants_, z.cols());
    add_transformed_batch(grid_weights_, z.cwiseAbs2(), objective);
    Matrix lowest(1, z.cols()), second(1, z.cols());
    HWY_DYNAMIC_DISPATCH(find_basins)(grid_, objective, lowest, second);
    std::vector<Matrix> chosen;
    for (const Index number : numbers) chosen.push_back(number == 0 ? lowest : second);
    return chosen;
  }

  void descend(const Matrix& z, Accuracy accuracy, Descent& descent) const override {
    // The last step squares what is left.
    const double tolerance = accuracy == Accuracy::statistics ? 1e-7 : 1e-15;
    Matrix unconverged(1, z.cols()), no_shares;
    HWY_DYNAMIC_DISPATCH(newton)(spectrum_, z, grid_, tolerance, descent.x, unconverged);
    HWY_DYNAMIC_DISPATCH(evaluate)(spectrum_, z, descent.x, descent.objective, no_shares);
    std::erase_if(descent.unconverged, [&](Index sample) { return unconverged(0, sample) == 0; });
  }

  double objective(const Vector& z, const Vector& x, Vector& gradient) const override {
    const Eigen::ArrayXd added = x[0] * spectrum_, shrink = 1 / (1 + added);
    gradient.setConstant(1, (spectrum_.array() * shrink * (1 - z.array().square() * shrink)).sum());
    return (z.array().square() * shrink - shrink.log()).sum();
  }

  void move_to(const Matrix& z, const Matrix& x, Fits& fits) const override {
    Matrix objective(1, z.cols()), shares(z.rows(), z.cols());
    HWY_DYNAMIC_DISPATCH(evaluate)(spectrum_, z, x, objective, shares);
    fits.abic += objective - squared_norms(z);
    add_transformed_batch(variance_gain_, shares, fits.variance);
    shares.array() *= z.array();
    add_transformed_batch(shift_loss_, shares, fits.shift);
  }

  double shortcut_condition() const override { return 1; }

  std::optional<Vector> chi2_weights(double x) const override {
    return Vector(x * spectrum_.array() / (1 + x * spectrum_.array()));
  }

 private:
  // λ, scaled so that the largest is 1, and W' for those that are not zero.
  Vector spectrum_;
  Matrix basis_;
  // -c'W, and its square.
  Matrix shift_loss_, variance_gain_;
  // On the grid the objective is constants + weights z².
  Vector grid_, grid_constants_;
  Matrix grid_weights_;
};

}  // namespace

std::unique_ptr<Solver> make_one_parameter_solver(const FixedAdjustment& base, const Term& term) {
  return std::make_unique<OneParameterSolver>(base, term);
}

}  // namespace abic::covariance
#endif
