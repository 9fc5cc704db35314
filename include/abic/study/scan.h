// A scan: the exact means of a one-parameter model whose θ is held, not fitted.
#pragma once

#include "abic/covariance/fits.h"
#include "abic/study/design.h"
#include "abic/study/results.h"

namespace abic::study {

// With a fixed total covariance F and the true Vt, no samples are needed:
//   mean L = ln|F| + tr(F⁻¹Vt) + r ln 2π,   u = v + e'Vt e with e = (F⁻¹ − Vt⁻¹) c.
// `ideal` is the adjustment with Vt. Throws InputError unless the model has one parameter.
ScanResults run_scan(const Scan& scan, const covariance::Model& model,
                     const covariance::Projection& projection,
                     const covariance::FixedAdjustment& ideal);

}  // namespace abic::study
