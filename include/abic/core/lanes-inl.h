// What every SIMD kernel starts from. Include it after hwy/foreach_target.h, which goes through the
// source once for each vector width; hence the unusual guard.
#if defined(ABIC_CORE_LANES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ABIC_CORE_LANES_INL_H
#undef ABIC_CORE_LANES_INL_H
#else
#define ABIC_CORE_LANES_INL_H
#endif

#include <hwy/contrib/math/math-inl.h>
#include <hwy/highway.h>

#include "abic/core/matrix.h"

HWY_BEFORE_NAMESPACE();
namespace abic::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
using Doubles = hn::ScalableTag<double>;
inline constexpr Index LANES = hn::MaxLanes(Doubles());

}  // namespace abic::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
