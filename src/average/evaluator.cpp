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
void run_steps(const Step* steps, StepId first, StepId end, bool with_inputs,
               const double* parameters, const double* direction, Index points, Index width,
               double* registers) {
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
        fill(parameters[step.index], width, out);
        break;
      case Operation::direction:
        fill(direction[step.index], width, out);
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

}  // namespace abic::average::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
#include <algorithm>
#include <utility>

#include "abic/core/batch.h"

namespace abic::average {
namespace {

HWY_EXPORT(run_steps);

// Registers for all steps at all points are kept up to 16 MB. Beyond that, repeating the lower
// orders on tiles of 2 MB costs less than fetching them from memory.
constexpr Index MOST_REGISTERS = 2'000'000;
constexpr Index TILE_REGISTERS = 250'000;

}  // namespace

void Evaluator::cut_into_tiles(const Formula& formula) {
  const Index lanes = vector_width();
  const auto tile_of = [&](const Formula::Program& program, Index first, Index count) {
    return Tile{&program, first, count, (count + lanes - 1) / lanes * lanes};
  };
  const auto series = coordinates_.row(std::min(formula.variables_, coordinates_.rows() - 1));
  points_.clear();
  tiles_.clear();
  Index registers = 0;
  for (const Formula::Program& program : formula.programs_) {
    const Index first = std::ssize(points_);
    for (Index point = 0; point < series.size(); ++point) {
      if (formula.programs_.size() == 1 || series[point] == static_cast<double>(program.series)) {
        points_.push_back(point);
      }
    }
    if (std::ssize(points_) == first) continue;
    tiles_.push_back(tile_of(program, first, std::ssize(points_) - first));
    tiles_.back().offset = registers;
    registers += std::ssize(program.steps) * tiles_.back().width;
  }
  shares_registers_ = registers > MOST_REGISTERS;
  if (shares_registers_) {
    registers = 0;
    for (const Tile& whole : std::exchange(tiles_, {})) {
      const Index steps = std::ssize(whole.program->steps), end = whole.first + whole.count;
      const Index width = batch_width(1 + TILE_REGISTERS / steps);
      for (Index first = whole.first; first < end; first += width) {
        tiles_.push_back(tile_of(*whole.program, first, std::min(width, end - first)));
        registers = std::max(registers, steps * tiles_.back().width);
      }
    }
  }
  if (registers_.size() < registers) registers_.resize(registers);
}

void Evaluator::bind(const Formula& formula, const MatrixView& coordinates) {
  formula_ = &formula;
  coordinates_ = coordinates;
  is_cleared_ = {};
  cut_into_tiles(formula);
  if (shares_registers_) return;
  for (const Tile& tile : tiles_) {
    run_without_inputs(tile, static_cast<StepId>(tile.program->steps.size()));
  }
}

void Evaluator::run_without_inputs(const Tile& tile, StepId end) {
  const std::vector<Step>& steps = tile.program->steps;
  double* registers = registers_.data() + tile.offset;
  for (StepId id = 0; id < tile.program->orders[0].end; ++id) {
    if (steps[id].operation != Operation::variable) continue;
    const bool is_given = steps[id].index < coordinates_.rows();
    for (Index i = 0; i < tile.width; ++i) {
      const Index point = points_[tile.first + (i < tile.count ? i : 0)];
      registers[id * tile.width + i] = is_given ? coordinates_(steps[id].index, point) : 0;
    }
  }
  HWY_DYNAMIC_DISPATCH(run_steps)
  (steps.data(), 0, end, false, nullptr, nullptr, tile.count, tile.width, registers);
}

MatrixView Evaluator::values(const Vector& parameters) {
  parameters_ = parameters;
  return run(0);
}

MatrixView Evaluator::second_derivatives(std::span<const double> direction) {
  direction_ = Vector::Map(direction.data(), std::ssize(direction));
  return run(2);
}

MatrixView Evaluator::run(int order) {
  Matrix& result = results_[order];
  if (!std::exchange(is_cleared_[order], true)) {
    result.setZero(order == 0 ? 1 : formula_->parameters_, coordinates_.cols());
  }
  const double scale = order == 0 ? 1 : 1 / Formula::UNIT_STEP;
  for (const Tile& tile : tiles_) {
    const Formula::Program& program = *tile.program;
    const Formula::Order& wanted = program.orders[order];
    const StepId first = order == 0 || shares_registers_ ? 0 : program.orders[order - 1].end;
    double* registers = registers_.data() + tile.offset;
    if (shares_registers_) run_without_inputs(tile, wanted.end);
    HWY_DYNAMIC_DISPATCH(run_steps)
    (program.steps.data(), first, wanted.end, true, parameters_.data(), direction_.data(),
     tile.count, tile.width, registers);
    const Index* points = points_.data() + tile.first;
    for (std::size_t i = 0; i < wanted.results.size(); ++i) {
      const double* in = registers + wanted.results[i] * tile.width;
      double* out = &result(order == 0 ? 0 : program.parameters[i], 0);
      for (Index j = 0; j < tile.count; ++j) out[points[j]] = in[j] * scale;
    }
  }
  return result;
}

}  // namespace abic::average
#endif
