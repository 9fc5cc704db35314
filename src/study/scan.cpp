#include "abic/study/scan.h"

#include "abic/core/error.h"

namespace abic {

ScanResults run_scan(const Scan& scan, const Model& model, const Projection& projection,
                     const FixedAdjustment& ideal) {
  if (model.q() != 1) {
    throw InputError("a scan needs a model with one parameter, and \"{}\" has {}", model.name,
                     model.q());
  }
  ScanResults results{model.name, Vector(scan.points), Vector(scan.points),
                      Matrix(scan.points, projection.targets())};
  const Matrix& true_root = ideal.factor().lower();
  for (Index point = 0; point < scan.points; ++point) {
    const double way =
        static_cast<double>(point) / static_cast<double>(std::max<Index>(1, scan.points - 1));
    results.theta[point] = std::pow(scan.from, 1 - way) * std::pow(scan.to, way);
    Matrix total = projection.base();
    model.add_to(total, results.theta.segment(point, 1));
    const FixedAdjustment held(projection, std::move(total));
    results.mean_abic[point] = held.constant() + held.factor().whiten(true_root).squaredNorm() + 2;
    const Matrix miss = Matrix(held.gain() - ideal.gain()) * true_root;
    results.u.row(point) = ideal.variance() + miss.rowwise().squaredNorm();
  }
  return results;
}

}  // namespace abic
