#include "abic/covariance/low_rank.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "abic/core/error.h"
#include "abic/core/interruption.h"
#include "abic/covariance/rounding.h"

namespace abic::covariance {
namespace {

const auto ALL = Eigen::indexing::all;

// The inverse of a set's M counts as accurate up to this Σ M_jj (M⁻¹)_jj.
constexpr double LARGEST_CONDITION = 1e7;

BlockDiagonal whole_prior(const Prior& prior, Index parameters) {
  std::vector<Tile> tiles;
  prior.for_each_block([&](const PriorBlock& block) {
    tiles.push_back({block.row, block.column, block.values});
    if (!block.is_diagonal()) tiles.push_back({block.column, block.row, block.values.transpose()});
  });
  return {parameters, std::move(tiles)};
}

std::optional<Matrix> accurate_inverse(const Matrix& covariance) {
  const std::optional<Cholesky> factor = Cholesky::of(covariance);
  if (!factor) return std::nullopt;
  Matrix inverse = factor->inverse();
  if (!(covariance.diagonal().dot(inverse.diagonal()) <= LARGEST_CONDITION)) return std::nullopt;
  return inverse;
}

bool is_square_root(const Matrix& root, const Matrix& covariance) {
  const Vector deviations = covariance.diagonal().cwiseAbs().cwiseSqrt();
  const Matrix allowed =
      32 * EPSILON * static_cast<double>(root.rows()) * deviations * deviations.transpose();
  return ((root * root.transpose() - covariance).array().abs() <= allowed.array()).all();
}

// A matrix of the coordinates, with an identity for any further ones.
Matrix extended(const Matrix& matrix, Index size) {
  if (size == matrix.rows()) return matrix;
  Matrix whole = Matrix::Identity(size, size);
  whole.topLeftCorner(matrix.rows(), matrix.rows()) = matrix;
  return whole;
}

// Adds rows' rows to the lower triangle.
void add_gram(const DenseRows& rows, Matrix& sum) {
  const Index count = std::ssize(rows.columns);
  if (count == 0) return;
  if (count == sum.rows()) {
    sum.selfadjointView<Eigen::Lower>().rankUpdate(rows.values.transpose());
    return;
  }
  Matrix gram = Matrix::Zero(count, count);
  gram.selfadjointView<Eigen::Lower>().rankUpdate(rows.values.transpose());
  for (Index i = 0; i < count; ++i) {
    double* const row = &sum(rows.columns[i], 0);
    for (Index j = 0; j <= i; ++j) row[rows.columns[j]] += gram(i, j);
  }
}

}  // namespace

std::optional<Coordinates> Coordinates::of(const Prior& prior, Index parameters) {
  std::vector<DenseRows> maps;
  std::vector<Tile> covariances, precisions;
  Index size = 0;
  const BlockDiagonal whole = whole_prior(prior, parameters);
  for (const auto& [members, covariance] : whole.blocks()) {
    std::optional<Matrix> inverse = accurate_inverse(covariance);
    Matrix map = inverse ? Matrix::Identity(covariance.rows(), covariance.rows())
                         : thin_square_root_of(covariance);
    if (!inverse && !is_square_root(map, covariance)) return std::nullopt;
    const Matrix identity = Matrix::Identity(map.cols(), map.cols());
    covariances.push_back({size, size, inverse ? covariance : identity});
    precisions.push_back({size, size, std::move(inverse).value_or(identity)});
    std::vector<Index> columns(map.cols());
    std::iota(columns.begin(), columns.end(), size);
    size += map.cols();
    maps.push_back({members, std::move(columns), std::move(map)});
  }
  Matrix precision = BlockDiagonal(size, std::move(precisions)).dense();
  std::optional<Cholesky> factor = Cholesky::of(precision);
  if (size == 0 || !factor) return std::nullopt;
  return Coordinates{sparse_of(parameters, size, maps),
                     BlockDiagonal(size, std::move(covariances)).dense(), std::move(precision),
                     std::move(*factor)};
}

std::optional<LowRankFactor> LowRankFactor::of(BlockDiagonal noise, SparseRows loadings,
                                               std::shared_ptr<const Coordinates> coordinates) {
  LowRankFactor made;
  Matrix precision = extended(coordinates->precision, loadings.cols());
  for (const auto& [rows, values] : noise.blocks()) {
    throw_if_stopped();
    std::optional<Cholesky> noise_factor = Cholesky::of(values);
    if (!noise_factor) return std::nullopt;
    DenseRows whitened = dense_rows(loadings, rows);
    whitened.values = noise_factor->whiten(whitened.values);
    add_gram(whitened, precision);
    made.panels_.push_back({std::move(*noise_factor), std::move(whitened)});
  }
  std::optional<Cholesky> factor = Cholesky::of(std::move(precision));
  if (!factor) return std::nullopt;
  made.factor_ = std::move(*factor);
  made.sum_of_factors_ = made.factor_.lower();
  const Matrix& prior_factor = coordinates->precision_factor.lower();
  for (Index i = 0; i < prior_factor.rows(); ++i) {
    made.sum_of_factors_.row(i).head(i + 1) += prior_factor.row(i).head(i + 1);
  }
  made.sum_of_factors_.diagonal().tail(loadings.cols() - prior_factor.rows()).array() += 1;
  made.noise_ = std::move(noise);
  made.loadings_.swap(loadings);
  made.coordinates_ = std::move(coordinates);
  return made;
}

double LowRankFactor::operations(const BlockDiagonal& noise, const SparseRows& loadings) {
  const auto k = static_cast<double>(loadings.cols());
  double count = k * k * k / 3;
  for (const BlockDiagonal::Block& block : noise.blocks()) {
    double entries = 0;
    for (const Index i : block.rows) entries += static_cast<double>(loadings.row(i).nonZeros());
    const double rows = static_cast<double>(block.rows.size()), columns = std::min(entries, k);
    count += rows * (rows * rows / 3 + rows * columns + columns * columns);
  }
  return count;
}

Matrix LowRankFactor::whitened_by_noise(const MatrixView& right) const {
  Matrix whitened(size(), right.cols());
  for (const auto& [noise_factor, own] : panels_) {
    whitened(own.rows, ALL) = noise_factor.whiten(right(own.rows, ALL));
  }
  return whitened;
}

Matrix LowRankFactor::on_coordinates(const MatrixView& right) const {
  Matrix sum = Matrix::Zero(loadings_.cols(), right.cols());
  for (const Panel& panel : panels_) {
    const auto& [rows, columns, values] = panel.whitened;
    sum(columns, ALL) += Matrix(values.transpose() * Matrix(right(rows, ALL)));
  }
  return sum;
}

void LowRankFactor::add_on_experiments(const Matrix& right, Matrix& sum) const {
  for (const Panel& panel : panels_) {
    const auto& [rows, columns, values] = panel.whitened;
    sum(rows, ALL) += Matrix(values * Matrix(right(columns, ALL)));
  }
}

Matrix LowRankFactor::whiten(const MatrixView& right) const {
  Matrix whitened = whitened_by_noise(right);
  if (whitened.size() == 0) return whitened;
  Matrix inner = -factor_.whiten(on_coordinates(whitened));
  sum_of_factors_.transpose().triangularView<Eigen::Upper>().solveInPlace(inner);
  add_on_experiments(inner, whitened);
  return whitened;
}

Matrix LowRankFactor::unwhiten(const MatrixView& right) const {
  Matrix result = right;
  if (result.size() == 0) return result;
  Matrix inner = -on_coordinates(right);
  sum_of_factors_.triangularView<Eigen::Lower>().solveInPlace(inner);
  factor_.lower().transpose().triangularView<Eigen::Upper>().solveInPlace(inner);
  add_on_experiments(inner, result);
  for (const auto& [noise_factor, own] : panels_) {
    Matrix part = result(own.rows, ALL);
    noise_factor.lower().transpose().triangularView<Eigen::Upper>().solveInPlace(part);
    result(own.rows, ALL) = part;
  }
  return result;
}

double LowRankFactor::log_determinant() const {
  double sum = factor_.log_determinant() - coordinates_->precision_factor.log_determinant();
  for (const Panel& panel : panels_) sum += panel.noise_factor.log_determinant();
  return sum;
}

Matrix LowRankFactor::coordinate_means(const MatrixView& residuals) const {
  return factor_.solve(on_coordinates(whitened_by_noise(residuals)));
}

// F y gives the means C⁻¹(C − P) y. A little of P is kept, for what no experiment measures.
Matrix LowRankFactor::residuals_for(const Matrix& means) const {
  const Matrix posterior = factor_.lower() * factor_.lower().transpose();
  const Matrix prior = extended(coordinates_->precision, loadings_.cols());
  std::optional<Cholesky> measured;
  for (double kept = 1e-7; !measured; kept *= 10) {
    measured = Cholesky::of(posterior - (1 - kept) * prior);
  }
  return loadings_ * measured->solve(Matrix(posterior * means));
}

LowRankFactor LowRankFactor::plus(const Vector& variances,
                                  const std::vector<Vector>& columns) const {
  std::optional<LowRankFactor> sum = of(BlockDiagonal::sum(variances, {{1, noise_}}, PANEL_ROWS),
                                        with_columns(loadings_, columns), coordinates_);
  if (!sum) throw InputError("the method errors overflow; check the units");
  return std::move(*sum);
}

const Matrix& LowRankFactor::coordinate_covariance() const {
  if (!covariance_) covariance_ = factor_.inverse();
  return *covariance_;
}

// W F P⁻¹ = U (R + S)⁻ᵀ (S⁻¹ + R⁻¹), in which nothing cancels.
LowRankFactor::Regressed LowRankFactor::regression_of(const Matrix& rows) const {
  Matrix columns = Matrix::Zero(loadings_.cols(), rows.rows());
  columns.topRows(rows.cols()) = rows.transpose();
  Matrix root = factor_.whiten(columns), inner = root;
  inner.topRows(rows.cols()) += coordinates_->precision_factor.whiten(rows.transpose());
  if (inner.size() > 0) {
    sum_of_factors_.transpose().triangularView<Eigen::Upper>().solveInPlace(inner);
  }
  Matrix loadings = Matrix::Zero(size(), rows.rows());
  add_on_experiments(inner, loadings);
  return {loadings.transpose(), std::move(root)};
}

Vector LowRankFactor::diagonal() const {
  return noise_.diagonal() +
         variances_of(loadings_, extended(coordinates_->covariance, loadings_.cols()));
}

Vector LowRankFactor::inverse_diagonal() const {
  Vector diagonal(size());
  for (const auto& [noise_factor, own] : panels_) {
    const Matrix whitener = noise_factor.whitener();
    const DenseRows pulls{{}, own.columns, whitener.transpose() * own.values};
    diagonal(own.rows) = column_squares(whitener) - variances_of(pulls, coordinate_covariance());
  }
  return diagonal;
}

const LowRankFactor::InverseParts& LowRankFactor::inverse_parts() const {
  if (inverse_parts_) return *inverse_parts_;
  std::vector<DenseRows> precisions, pulls;
  for (const auto& [noise_factor, own] : panels_) {
    precisions.push_back({own.rows, own.rows, noise_factor.inverse()});
    pulls.push_back(
        {own.rows, own.columns, noise_factor.unwhitened_rows(own.values.transpose()).transpose()});
  }
  inverse_parts_ = {sparse_of(size(), size(), precisions),
                    sparse_of(size(), loadings_.cols(), pulls)};
  return *inverse_parts_;
}

Matrix LowRankFactor::inverse_among(const std::vector<Index>& rows) const {
  const InverseParts& parts = inverse_parts();
  const DenseRows pulls = dense_rows(parts.pulls, rows);
  const Matrix covariance = coordinate_covariance()(pulls.columns, pulls.columns);
  Matrix inverse = Matrix::Zero(std::ssize(rows), std::ssize(rows));
  add_lower_product(Matrix(-pulls.values * covariance), pulls.values, inverse);
  mirror_lower(inverse);
  std::vector<Index> position(size(), -1);
  for (Index i = 0; i < inverse.rows(); ++i) position[rows[i]] = i;
  for (Index i = 0; i < inverse.rows(); ++i) {
    for (SparseRows::InnerIterator entry(parts.noise_precision, rows[i]); entry; ++entry) {
      if (position[entry.col()] >= 0) inverse(i, position[entry.col()]) += entry.value();
    }
  }
  return inverse;
}

LowRankFactor LowRankFactor::among(const std::vector<Index>& used) const {
  const BlockDiagonal noise = noise_.among(used);
  std::optional<LowRankFactor> part =
      of(BlockDiagonal::sum(Vector::Zero(noise.size()), {{1, noise}}, PANEL_ROWS),
         rows_among(loadings_, used), coordinates_);
  if (!part) throw InputError("Ve + Vm is singular to rounding; check the units");
  return std::move(*part);
}

// In each block of D, the unknown residuals u follow from the known ones k and the coordinates:
// d_u = B d_k + (F_u − B F_k) ξ + an error that is independent of both, where B = D_uk D_kk⁻¹.
Prediction LowRankFactor::given(const std::vector<Index>& used, const Vector& residual) const {
  const LowRankFactor informed = among(used);
  const Vector mean = informed.coordinate_means(Vector(residual(used)));
  Prediction predicted{Vector::Zero(size()), Vector::Zero(size())};
  for (const auto& [rows, values] : noise_.blocks()) {
    std::vector<Index> known, unknown, unknown_rows;
    for (Index i = 0; i < std::ssize(rows); ++i) {
      const bool is_known = std::ranges::binary_search(used, rows[i]);
      (is_known ? known : unknown).push_back(i);
      if (!is_known) unknown_rows.push_back(rows[i]);
    }
    if (unknown.empty()) continue;
    const Cholesky factor = Cholesky::of(values(known, known)).value();
    const Matrix along = factor.whiten(values(known, unknown)).transpose();
    const Vector own = residual(rows);
    DenseRows rest = dense_rows(loadings_, rows);
    const Matrix explained = along * factor.whiten(rest.values(known, ALL));
    rest.values = Matrix(rest.values(unknown, ALL)) - explained;
    predicted.mean(unknown_rows) = Vector(along * factor.whiten(Vector(own(known))) +
                                          rest.values.lazyProduct(Vector(mean(rest.columns))));
    const Vector variances = values.diagonal();
    predicted.variance(unknown_rows) = Vector(variances(unknown)) - along.rowwise().squaredNorm() +
                                       variances_of(rest, informed.coordinate_covariance());
  }
  return predicted;
}

}  // namespace abic::covariance
