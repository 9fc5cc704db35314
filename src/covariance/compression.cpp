#include "abic/covariance/compression.h"

#include <Eigen/LU>
#include <algorithm>
#include <cmath>

#include "abic/core/interruption.h"
#include "abic/core/random.h"

namespace abic::covariance {
namespace {

// The variance that may be left out, as a share of each experiment's noise.
constexpr double TOLERANCE = 1e-6;
// Below these sizes a dense matrix or block is fast enough.
constexpr Index FEWEST_EXPERIMENTS = 700, SMALLEST_SPLIT_BLOCK = 128;
// A block may have this many systematic errors.
constexpr Index MOST_SYSTEMATIC = 64;

// Columns F, such that matrix − diag(taken) − F F' is within the `allowed` variances. They come
// from Cholesky's method with pivots. Nothing if that takes more than `most`.
std::optional<std::vector<Vector>> columns_of(const MatrixView& matrix, const Vector& taken,
                                              const Vector& allowed, Index most) {
  if (!(allowed.array() > 0).all()) return std::nullopt;
  Matrix found(most, matrix.rows());
  Vector left = matrix.diagonal() - taken;
  Index rank = 0;
  for (Index pivot = 0; left.cwiseQuotient(allowed).maxCoeff(&pivot) > 1; ++rank) {
    if (rank == most) return std::nullopt;
    throw_if_stopped();
    Vector column = matrix.row(pivot);
    column[pivot] -= taken[pivot];
    column.noalias() -= found.topRows(rank).transpose() * Vector(found.col(pivot).head(rank));
    found.row(rank) = column / std::sqrt(left[pivot]);
    left -= found.row(rank).cwiseAbs2().transpose();
  }
  // The diagonal bounds the rest only if the matrix is semidefinite, so a random vector tries it.
  const Vector weights = allowed.cwiseSqrt().cwiseInverse();
  const Vector uniforms = RandomStream{0, Purpose::starts}.uniforms(0, matrix.rows());
  const Vector probe = weights.array() * (uniforms.array() - 0.5);
  const Vector miss = matrix * probe - taken.cwiseProduct(probe) -
                      found.topRows(rank).transpose() * Vector(found.topRows(rank) * probe);
  const double bound = 2 * std::sqrt(static_cast<double>(matrix.rows()));
  if (!(miss.cwiseAbs().cwiseProduct(weights).array() <= bound).all()) return std::nullopt;
  return std::vector<Vector>(found.rowwise().begin(), found.rowwise().begin() + rank);
}

// D, if the covariance is D + F F' with few columns. For disjoint sets J and K of as many rows, and
// an i in neither, (F F')_ii = C_iJ C_KJ⁻¹ C_Ki, in which no entry is on the diagonal.
Vector independent_variances(const Matrix& covariance) {
  const Index size = covariance.rows(), count = std::min(MOST_SYSTEMATIC, size / 4);
  const Vector scale = covariance.diagonal().cwiseSqrt().cwiseInverse();
  const auto set = [&](Index number) { return Eigen::seqN(number, count, size / count); };
  const auto rows = [&](Index number) -> Matrix {
    return Vector(scale(set(number))).asDiagonal() *
           Matrix(covariance(set(number), Eigen::indexing::all)) * scale.asDiagonal();
  };
  const auto shared_share = [&](Index first) -> Vector {
    const Matrix across = rows(first);
    Eigen::FullPivLU<Matrix> core(Matrix(across(Eigen::indexing::all, set(first + 1))));
    core.setThreshold(1e-13);
    return rows(first + 1).cwiseProduct(Matrix(core.solve(across))).colwise().sum();
  };
  Vector shares = shared_share(0);
  const Vector second = shared_share(2);
  for (const Index number : {0, 1}) shares(set(number)) = second(set(number));
  return (1 - shares.array()).max(0) * covariance.diagonal().array();
}

// Moves the systematic errors of large blocks to `columns`, and returns what is left.
BlockDiagonal split(const BlockDiagonal& matrix, std::vector<Vector>& columns) {
  std::vector<BlockDiagonal::Block> blocks;
  for (const auto& [rows, values] : matrix.blocks()) {
    std::optional<std::vector<Vector>> systematic;
    Vector own;
    if (values.rows() >= SMALLEST_SPLIT_BLOCK) {
      own = independent_variances(values);
      systematic =
          columns_of(values, own, TOLERANCE * (own + 1e-5 * values.diagonal()), MOST_SYSTEMATIC);
    }
    if (!systematic) {
      blocks.push_back({rows, values});
      continue;
    }
    for (Index i = 0; i < own.size(); ++i) blocks.push_back({{rows[i]}, own.segment(i, 1)});
    for (const Vector& column : *systematic) {
      columns.emplace_back(Vector::Zero(matrix.size()))(rows) = column;
    }
  }
  return BlockDiagonal::of_blocks(matrix.size(), std::move(blocks));
}

void add_parts(const Term& term, std::vector<Term>& parts) {
  if (term.shape != Term::Shape::dense) {
    parts.push_back(term);
    return;
  }
  std::vector<Vector> columns;
  BlockDiagonal blocks = split(term.values, columns);
  const Term::Shape shape = blocks.is_diagonal() ? Term::Shape::diagonal : Term::Shape::blocks;
  parts.push_back({shape, blocks.diagonal().transpose(), {}});
  if (shape == Term::Shape::blocks) parts.back().blocks = std::move(blocks);
  for (const Vector& column : columns) {
    parts.push_back({Term::Shape::rank_one, column.transpose(), {}});
  }
}

}  // namespace

std::shared_ptr<const Compression> Compression::of(const Projection& projection,
                                                   const Model& model) {
  const Index r = projection.experiments();
  if (r < FEWEST_EXPERIMENTS || projection.low_rank || projection.is_refined) return nullptr;
  if (model.doubts.size() > 0) return nullptr;
  Compression made;
  std::vector<Vector> columns;
  made.noise = split(projection.responses.experiment_covariance, columns);
  const Vector noise = made.noise.diagonal().cwiseMin(projection.base_precision.cwiseInverse());
  const std::optional<std::vector<Vector>> of_data =
      columns_of(projection.joint.topLeftCorner(r, r), Vector::Zero(r), TOLERANCE * noise, r / 3);
  if (!of_data || of_data->empty()) return nullptr;
  if (model.fixed) made.noise = made.noise + split(*model.fixed, columns);
  columns.insert(columns.end(), of_data->begin(), of_data->end());
  made.form = {std::make_shared<Coordinates>(), with_columns(SparseRows(r, 0), columns), {}};

  std::vector<BlockDiagonal::Weighted> blocks = {{1, made.noise}};
  for (Index k = 0; k < std::ssize(model.terms); ++k) {
    add_parts(model.terms[k], made.terms);
    made.sources.resize(made.terms.size(), k);
  }
  auto rank = static_cast<double>(columns.size());
  for (const Term& term : made.terms) {
    if (term.shape == Term::Shape::blocks) blocks.push_back({1, term.blocks});
    if (term.shape == Term::Shape::rank_one && !term.is_diagonal()) ++rank;
  }
  // A factor's operations, against the dense form's.
  const BlockDiagonal all = BlockDiagonal::sum(Vector::Zero(r), blocks);
  double operations = 0;
  for (const BlockDiagonal::Block& block : all.blocks()) {
    const auto size = static_cast<double>(block.rows.size());
    operations += size * (size * size / 3 + size * rank + rank * rank);
  }
  if (operations > std::pow(r, 3) / 8) return nullptr;
  return std::make_shared<Compression>(std::move(made));
}

}  // namespace abic::covariance
