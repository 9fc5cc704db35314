#include "abic/covariance/ensemble.h"

#include <set>

#include "abic/core/error.h"
#include "abic/core/simd_targets.h"
#include "abic/covariance/rounding.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "covariance/ensemble.cpp"
#include <hwy/foreach_target.h>

#include "abic/core/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace abic::covariance::HWY_NAMESPACE {

using namespace abic::HWY_NAMESPACE;

using Lanes = hn::Vec<Doubles>;
// Lower weights change nothing, and their products would be slow subnormal numbers.
constexpr double LOWEST_LOG_WEIGHT = -200;

// Sets the lowest ABIC and its member, and returns a batch of the members' weights.
Matrix weigh(const std::vector<const Fits*>& members, EnsembleFits& combined) {
  const Doubles d;
  Matrix weights(members.size(), combined.selected.cols());
  for (Index column = 0; column < weights.cols(); column += LANES) {
    const auto abic_of = [&](Index member) {
      return hn::Load(d, &members[member]->abic(0, column));
    };
    Lanes lowest = abic_of(0), selected = hn::Zero(d), sum = hn::Zero(d);
    for (Index member = 1; member < weights.rows(); ++member) {
      const Lanes position = hn::Set(d, static_cast<double>(member));
      selected = hn::IfThenElse(abic_of(member) < lowest, position, selected);
      lowest = hn::Min(lowest, abic_of(member));
    }
    hn::Store(lowest, d, &combined.select.abic(0, column));
    hn::Store(selected, d, &combined.selected(0, column));
    for (Index member = 0; member < weights.rows(); ++member) {
      const Lanes exponent = hn::Set(d, 0.5) * (lowest - abic_of(member));
      const Lanes weight = hn::Exp(d, hn::Max(exponent, hn::Set(d, LOWEST_LOG_WEIGHT)));
      hn::Store(weight, d, &weights(member, column));
      sum += weight;
    }
    const Lanes share = hn::Set(d, 1) / sum;
    for (Index member = 0; member < weights.rows(); ++member) {
      hn::Store(share * hn::Load(d, &weights(member, column)), d, &weights(member, column));
    }
  }
  return weights;
}

void combine_members(const std::vector<const Fits*>& members, EnsembleFits& combined) {
  const Doubles d;
  const Matrix weights = weigh(members, combined);
  for (Index target = 0; target < combined.select.shift.rows(); ++target) {
    for (Index column = 0; column < weights.cols(); column += LANES) {
      const auto load = [&](const Matrix& batch) { return hn::Load(d, &batch(target, column)); };
      const Lanes selected = hn::Load(d, &combined.selected(0, column));
      Lanes shift = hn::Zero(d), variance = shift, mean = shift, total = shift;
      for (Index member = 0; member < weights.rows(); ++member) {
        const auto is_selected = selected == hn::Set(d, static_cast<double>(member));
        shift = hn::IfThenElse(is_selected, load(members[member]->shift), shift);
        variance = hn::IfThenElse(is_selected, load(members[member]->variance), variance);
        mean =
            hn::MulAdd(hn::Load(d, &weights(member, column)), load(members[member]->shift), mean);
      }
      for (Index member = 0; member < weights.rows(); ++member) {
        const Lanes spread = load(members[member]->shift) - mean;
        total = hn::MulAdd(hn::Load(d, &weights(member, column)),
                           hn::MulAdd(spread, spread, load(members[member]->variance)), total);
      }
      hn::Store(shift, d, &combined.select.shift(target, column));
      hn::Store(variance, d, &combined.select.variance(target, column));
      hn::Store(mean, d, &combined.average.shift(target, column));
      hn::Store(total, d, &combined.average.variance(target, column));
    }
  }
}

}  // namespace abic::covariance::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace abic::covariance {

HWY_EXPORT(combine_members);

void require_comparable(const Vector& abic) {
  const double lowest = abic.minCoeff();
  // A model this far above the best has no weight to speak of, whatever the rounding.
  const double reach = 40 + 1e-6 * lowest;
  if (lowest <= LARGEST_COMPARABLE_ABIC || (abic.array() < lowest + reach).count() == 1) return;
  throw InputError(
      "the residuals are too large for every model: the best have an ABIC of {:.1g}, whose "
      "rounding hides their weights; check the units",
      lowest);
}

EnsembleFits combine(const std::vector<Index>& positions, const std::vector<Fits>& fits) {
  std::vector<const Fits*> members;
  std::set<Index> failed;
  for (const Index member : positions) {
    members.push_back(&fits[member]);
    failed.insert(fits[member].failed.begin(), fits[member].failed.end());
  }
  const Index targets = members.front()->shift.rows(), width = members.front()->shift.cols();
  const auto blank = [&] {
    return Fits{Matrix(0, width),
                Matrix(1, width),
                Matrix(targets, width),
                Matrix(targets, width),
                {failed.begin(), failed.end()}};
  };
  EnsembleFits combined{blank(), blank(), Matrix(1, width)};
  HWY_DYNAMIC_DISPATCH(combine_members)(members, combined);
  for (Index sample = 0; sample < width; ++sample) {
    if (combined.select.abic(0, sample) <= LARGEST_COMPARABLE_ABIC) continue;
    Vector abic(members.size());
    for (Index i = 0; i < abic.size(); ++i) abic[i] = members[i]->abic(0, sample);
    require_comparable(abic);
  }
  combined.average.abic = combined.select.abic;
  return combined;
}

}  // namespace abic::covariance
#endif
