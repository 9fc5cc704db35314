#pragma once

#include <Eigen/Core>

namespace abic {

using Index = Eigen::Index;
// Row-major, as HDF5 and NumPy store it.
using Matrix = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
using Vector = Eigen::VectorXd;
using MatrixView = Eigen::Ref<const Matrix>;

}  // namespace abic
