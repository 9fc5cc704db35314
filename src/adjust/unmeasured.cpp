#include "adjust/unmeasured.h"

#include "abic/core/error.h"
#include "abic/covariance/prior_product.h"

namespace abic::adjust {
namespace {

Vector unknown(Index size) {
  return Vector::Constant(size, std::nan(""));
}

}  // namespace

covariance::Projection unmeasured_projection(const covariance::Problem& problem,
                                             const Propagation& propagation) {
  covariance::Projection projection{
      covariance::symmetric_product(propagation.product, problem.sensitivity), problem.responses};
  if (!projection.joint.allFinite()) throw InputError("G M G' overflows; check the units");
  projection.responses.residual = unknown(projection.experiments());
  return projection;
}

Adjustment unmeasured_adjustment(const covariance::Projection& projection) {
  const Index r = projection.experiments(), t = projection.targets();
  Adjustment adjustment;
  AdjustmentRow& row = adjustment.rows.emplace_back();
  row.name = "prior";
  row.shift.setZero(t);
  row.variance = projection.prior_variance();
  row.sd = row.variance.cwiseSqrt();
  row.predicted_shift = row.predicted_sd = unknown(t);
  adjustment.posterior.target_gain.setZero(t, r);
  Consistency& consistency = adjustment.consistency;
  for (Vector* column :
       {&consistency.individual_chi2, &consistency.diagonal_chi2, &consistency.delta_chi2,
        &consistency.chi2_share, &consistency.left_out.prediction, &consistency.left_out.variance,
        &adjustment.posterior.method_variance, &adjustment.held_out.prediction,
        &adjustment.held_out.variance}) {
    *column = unknown(r);
  }
  adjustment.posterior.left_out = consistency.left_out;
  return adjustment;
}

Effects unmeasured_effects(const covariance::Problem& problem,
                           const covariance::Projection& projection,
                           const Propagation& propagation) {
  const Index r = projection.experiments(), t = projection.targets(), n = problem.parameters();
  const Matrix shares = prior_shares(problem, propagation);
  return {.calculated = {Vector::Zero(r), projection.data_variance()},
          .targets = {Vector::Zero(t), projection.joint.bottomRightCorner(t, t)},
          .shares = {shares, shares},
          .parameters = {Vector::Zero(n), propagation.parameter_variance},
          .covariance = {problem.prior, Matrix(0, n), {}}};
}

}  // namespace abic::adjust
