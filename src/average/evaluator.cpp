#include "abic/average/formula.h"
#include "abic/core/simd_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "average/evaluator.cpp"
#include <hwy/foreach_target.h>

#include "abic/core/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace abic::average::HWY_NAMESPACE {

using namespace abic::HWY_NAMESPACE;

using Lanes = hn::Vec<Doubles>;
// Highway's exponential neither overflows nor passes NaN on, so beyond this it is not used.
constexpr double LARGEST_EXPONENT = 700;

void fill(double value, Index width, double* out) {
  for (Index i = 0; i < width; i += LANES) hn::Store(hn::Set(Doubles(), value), Doubles(), out + i);
}

template <class Combine>
HWY_INLINE void combine(const double* left, const double* right, Index width, double* out,
                        Combine how) {
  const Doubles d;
  for (Index i = 0; i < width; i += LANES) {
    hn::Store(how(hn::Load(d, left + i), hn::Load(d, right + i)), d, out + i);
  }
}

HWY_INLINE hn::Mask<Doubles> is_zero(Lanes u) {
  return u == hn::Zero(Doubles());
}

HWY_INLINE Lanes divide(Lanes u, Lanes v) {
  const Doubles d;
  const auto is_lost =
      hn::And(hn::Abs(v) == hn::Set(d, INFINITY), hn::Abs(u) > hn::Set(d, LARGEST_OVER_INFINITY));
  return hn::IfThenElse(is_lost, hn::Set(d, NAN), u / v);
}

void exponentiate(const double* in, Index width, double* out) {
  const Doubles d;
  for (Index i = 0; i < width; i += LANES) {
    const Lanes exponent = hn::Load(d, in + i);
    hn::Store(hn::Exp(d, exponent), d, out + i);
    if (hn::AllTrue(d, hn::Abs(exponent) < hn::Set(d, LARGEST_EXPONENT))) continue;
    for (Index lane = i; lane < i + LANES; ++lane) {
      if (!(std::abs(in[lane]) < LARGEST_EXPONENT)) out[lane] = std::exp(in[lane]);
    }
  }
}

// Runs those of the steps from `first` to `end` that do, or do not, use inputs. Each case is
// apply() on whole vectors.
void run_steps(const Step* steps, StepId first, StepId end, bool with_inputs, const double* inputs,
               Index points, Index width, double* registers) {
  for (StepId id = first; id < end; ++id) {
    const Step& step = steps[id];
    if (step.uses_inputs != with_inputs) continue;
    const double* left = registers + step.left * width;
    const double* right = registers + step.right * width;
    double* out = registers + id * width;
    switch (step.operation) {
      case Operation::variable:
        break;
      case Operation::constant:
        fill(step.constant, width, out);
        break;
      case Operation::parameter:
      case Operation::direction:
        fill(inputs[step.index], width, out);
        break;
      case Operation::add:
        combine(left, right, width, out, [](Lanes u, Lanes v) HWY_ATTR { return u + v; });
        break;
      case Operation::subtract:
        combine(left, right, width, out, [](Lanes u, Lanes v) HWY_ATTR { return u - v; });
        break;
      case Operation::multiply:
        combine(left, right, width, out, [](Lanes u, Lanes v) HWY_ATTR { return u * v; });
        break;
      case Operation::divide:
        combine(left, right, width, out, [](Lanes u, Lanes v) HWY_ATTR { return divide(u, v); });
        break;
      case Operation::chain_multiply:
        combine(left, right, width, out, [](Lanes u, Lanes v) HWY_ATTR {
          return hn::IfThenZeroElse(hn::Or(is_zero(u), is_zero(v)), u * v);
        });
        break;
      case Operation::chain_divide:
        combine(left, right, width, out,
                [](Lanes u, Lanes v) HWY_ATTR { return hn::IfThenZeroElse(is_zero(u), u / v); });
        break;
      default:
        if (!step.uses_variables) {
          fill(apply(step, *left, *right), width, out);
        } else if (step.operation == Operation::exp) {
          exponentiate(left, width, out);
        } else {
          // The lanes after the last point must hold ordinary numbers, or they may be slow.
          fill(apply(step, *left, *right), width, out);
          for (Index i = 1; i < points; ++i) out[i] = apply(step, left[i], right[i]);
        }
    }
  }
}

// Copies the registers of some steps, times `scale`, to the rows of `result`.
void collect(std::span<const StepId> steps, const double* registers, double scale, Matrix& result) {
  const Doubles d;
  const Index width = result.cols();
  double* out = result.data();
  for (const StepId step : steps) {
    const double* in = registers + step * width;
    for (Index i = 0; i < width; i += LANES) {
      hn::Store(hn::Load(d, in + i) * hn::Set(d, scale), d, out + i);
    }
    out += width;
  }
}

}  // namespace abic::average::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
#include "abic/core/batch.h"
#include "abic/core/error.h"
#include "abic/core/limits.h"

namespace abic::average {
namespace {

HWY_EXPORT(run_steps);
HWY_EXPORT(collect);

}  // namespace

void Evaluator::bind(const Formula& formula, const MatrixView& coordinates) {
  const std::vector<Step>& steps = formula.steps_;
  const auto count = static_cast<StepId>(steps.size());
  const Index lanes = vector_width();
  formula_ = &formula;
  points_ = coordinates.cols();
  width_ = (points_ + lanes - 1) / lanes * lanes;
  if (count * width_ > limits::FORMULA_NUMBERS) {
    throw InputError("{} steps of a formula at {} points are above the limit of {} numbers", count,
                     points_, limits::FORMULA_NUMBERS);
  }
  if (registers_.size() < count * width_) registers_.resize(count * width_);
  for (StepId id = 0; id < formula.orders_[0].end; ++id) {
    if (steps[id].operation != Operation::variable) continue;
    auto row = registers_.segment(id * width_, width_);
    row.head(points_) = coordinates.row(steps[id].index);
    row.tail(width_ - points_).setConstant(row[0]);
  }
  HWY_DYNAMIC_DISPATCH(run_steps)
  (steps.data(), 0, count, false, nullptr, points_, width_, registers_.data());
}

MatrixView Evaluator::run(int order, const double* inputs) {
  const Formula::Order& wanted = formula_->orders_[order];
  const StepId first = order == 0 ? 0 : formula_->orders_[order - 1].end;
  HWY_DYNAMIC_DISPATCH(run_steps)
  (formula_->steps_.data(), first, wanted.end, true, inputs, points_, width_, registers_.data());
  const double scale = order == 0 ? 1 : 1 / Formula::UNIT_STEP;
  Matrix& result = results_[order];
  // Eigen's resize divides to check for overflow, which costs as much as a short formula.
  const Index rows = std::ssize(wanted.results);
  if (result.rows() != rows || result.cols() != width_) result.resize(rows, width_);
  HWY_DYNAMIC_DISPATCH(collect)(wanted.results, registers_.data(), scale, result);
  return result.leftCols(points_);
}

}  // namespace abic::average
#endif
