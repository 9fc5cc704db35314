// The thresholds of rounding error in the adjustment. A quantity comes from the paper's plain
// formulas while their error is negligible, and else from square-root forms, which do not cancel.
// What even those cannot give is refused. docs/method.md has the formulas.
#pragma once

#include <limits>

namespace abic::covariance {

inline constexpr double EPSILON = std::numeric_limits<double>::epsilon();

// A plain formula serves up to this estimate of its relative error. The 6,441 measurements of the
// neutron standards, under priors of 100%, have an estimate of up to 4e-7.
inline constexpr double NEGLIGIBLE_ROUNDING = 2e-6;
// A bound on the error of all quantities at once is pessimistic, so it may be this large.
inline constexpr double NEGLIGIBLE_BOUND = 1e-5;
// Beyond this estimate a result is refused. Estimates omit small factors, so it lies well below 1%.
inline constexpr double REFUSED_ROUNDING = 5e-4;
// The largest ratio of two standard deviations, or of a residual to one, that a square-root form
// resolves. Its relative error is a few EPSILON times that ratio.
inline constexpr double WIDEST_RATIO = 1e11;
// A variance below this share of its prior's is zero, to the rounding of a square-root form.
inline constexpr double VANISHING_SHARE = 1e-27;
// An ABIC above this has a rounding error of 0.001 or more, which a weight begins to feel.
inline constexpr double LARGEST_COMPARABLE_ABIC = 1e12;

}  // namespace abic::covariance
