#include "abic/study/scan.h"

#include "abic/core/error.h"
#include "abic/core/interruption.h"

namespace abic::study {

ScanResults run_scan(const Scan& scan, const covariance::Model& model,
                     const covariance::Projection& projection,
                     const covariance::FixedAdjustment& ideal) {
  if (model.q() != 1) {
    throw InputError("a scan needs a model with one parameter, and \"{}\" has {}", model.name,
                     model.q());
  }
  if (model.doubts.size() > 0) {
    throw InputError("a scan needs a model of Vm alone, and \"{}\" changes M or Ve", model.name);
  }
  ScanResults results{model.name,
                      Vector(scan.points),
                      Vector(scan.points),
                      Matrix(scan.points, projection.targets()),
                      0,
                      Vector(projection.targets())};
  const covariance::TotalCovariance total(projection, model);
  const covariance::JointFactor at_zero =
      model.fixed ? total.at(Vector::Zero(1))
                  : covariance::JointFactor{
                        projection.base_factor, projection.targets_given_base.loadings, {}};
  // In the basis W in which Vt(0) is the identity and B is diagonal, F⁻¹ is diagonal for every θ.
  const Cholesky& base = at_zero.total;
  const Spectrum spectrum = covariance::whitened_spectrum(model.terms.front(), base);
  // W'd and the ideal shift, as maps of independent normal numbers, and then c'W.
  const Matrix true_square_root = spectrum.vectors * base.whiten(ideal.factor().lower());
  const Eigen::ArrayXd true_variances = true_square_root.rowwise().squaredNorm();
  const Matrix& ideal_response = ideal.loadings();
  const Matrix cross = at_zero.loadings * spectrum.vectors.transpose();
  // A scan whose far end is lost in the rounding of B is refused, as a fit there would be.
  const Vector largest = Vector::Constant(1, std::max(scan.from, scan.to));
  if (!total.can_be_summed(largest)) total.at(largest);
  for (Index point = 0; point < scan.points; ++point) {
    throw_if_stopped();
    const double way =
        static_cast<double>(point) / static_cast<double>(std::max<Index>(1, scan.points - 1));
    const double theta = std::pow(scan.from, 1 - way) * std::pow(scan.to, way);
    const Eigen::ArrayXd held = 1 + theta * spectrum.values.array();
    results.theta[point] = theta;
    results.mean_abic[point] =
        covariance::likelihood_constant(base) + (held.log() + true_variances / held).sum() + 2;
    const Matrix gain = cross * held.inverse().matrix().asDiagonal();
    const Matrix miss = gain * true_square_root - ideal_response;
    results.u.row(point) = ideal.variance() + miss.rowwise().squaredNorm();
  }
  const auto theta_of_lowest = [&](const Vector& curve) {
    return results.theta[std::ranges::min_element(curve) - curve.begin()];
  };
  results.theta_of_lowest_abic = theta_of_lowest(results.mean_abic);
  for (Index target = 0; target < projection.targets(); ++target) {
    results.theta_of_lowest_u[target] = theta_of_lowest(results.u.col(target));
  }
  return results;
}

}  // namespace abic::study
