// S M S' costs 2 s nnz(M) + s² n operations, for the s rows of S = [G; g]. M arrives as blocks, and
// a block B at rows I and columns J adds S(:, I) B to the columns J of S M. A block off the
// diagonal also stands for its mirror image, which adds S(:, J) B' to the columns I. Both products
// skip the rows of S that are zero within a block, and the second forms only a lower triangle.
#include "abic/covariance/prior_product.h"

#include <algorithm>
#include <optional>
#include <vector>

#include "abic/core/interruption.h"
#include "abic/core/linalg.h"
#include "abic/core/progress.h"

namespace abic::covariance {
namespace {

// A benchmark holds few of a library's nuclides, so within one nuclide's columns most rows of G are
// zero. These are the rows where either matrix is not, or nothing if that would save little.
std::optional<std::vector<Index>> few_rows_in_use(const MatrixView& one, const MatrixView& other) {
  const auto is_used = [](const auto& row) { return row[0] != 0 || row.template lpNorm<1>() != 0; };
  std::vector<Index> used;
  for (Index i = 0; i < one.rows(); ++i) {
    if (is_used(one.row(i)) || is_used(other.row(i))) used.push_back(i);
    if (4 * std::ssize(used) > 3 * one.rows()) return std::nullopt;
  }
  return used;
}

template <class Block>
void add_times_block(const MatrixView& rows, const Block& block, Eigen::Ref<Matrix> sum) {
  throw_if_stopped();
  const auto used = few_rows_in_use(rows, rows);
  if (!used) {
    sum.noalias() += rows * block;
    return;
  }
  const Matrix part = Matrix(rows(*used, Eigen::indexing::all)) * block;
  for (Index i = 0; i < part.rows(); ++i) sum.row((*used)[i]) += part.row(i);
}

}  // namespace

Matrix times_prior(const MatrixView& rows, const Prior& prior, Vector* diagonal) {
  if (diagonal != nullptr) diagonal->setZero(rows.cols());
  Matrix product = Matrix::Zero(rows.rows(), rows.cols());
  Stage stage({"rows of M", rows.cols()});
  Index rows_done = 0;
  prior.for_each_block([&](const PriorBlock& block) {
    const Index height = block.values.rows(), width = block.values.cols();
    stage.reach(rows_done);
    if (block.is_diagonal()) rows_done += height;
    add_times_block(rows.middleCols(block.row, height), block.values,
                    product.middleCols(block.column, width));
    if (block.is_diagonal()) {
      if (diagonal != nullptr) diagonal->segment(block.row, height) = block.values.diagonal();
      return;
    }
    add_times_block(rows.middleCols(block.column, width), block.values.transpose(),
                    product.middleCols(block.row, height));
  });
  return product;
}

Matrix symmetric_product(const Matrix& left, const Matrix& right) {
  // The columns over which a row's zeros are looked for.
  constexpr Index PANEL = 256;
  Matrix lower = Matrix::Zero(left.rows(), left.rows());
  Stage stage({"parameters projected", left.cols()});
  for (Index first = 0; first < left.cols(); first += PANEL) {
    stage.reach(first);
    const Index width = std::min(PANEL, left.cols() - first);
    const auto left_panel = left.middleCols(first, width);
    const auto right_panel = right.middleCols(first, width);
    if (const auto used = few_rows_in_use(left_panel, right_panel)) {
      Matrix part = Matrix::Zero(std::ssize(*used), std::ssize(*used));
      add_lower_product(left_panel(*used, Eigen::indexing::all),
                        right_panel(*used, Eigen::indexing::all), part);
      lower(*used, *used) += part;
    } else {
      add_lower_product(left_panel, right_panel, lower);
    }
  }
  mirror_lower(lower);
  return lower;
}

}  // namespace abic::covariance
