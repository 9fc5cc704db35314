#include "abic/covariance/projection.h"

#include <algorithm>

#include "abic/core/batch.h"
#include "abic/core/error.h"

#include "abic/core/large_matrix.h"
#include "abic/core/linalg.h"
#include "abic/covariance/checks.h"

namespace abic::covariance {
namespace {

// An experiment with less of its variance left, once the others are known, only repeats them.
constexpr double INDEPENDENT_SHARE = 1e-13;
constexpr Index STRIP = 48;

void require_positive_definite(const Matrix& base, const Responses& responses) {
  const std::optional<Cholesky> factor = Cholesky::of(base);
  if (factor &&
      (factor->lower().diagonal().array().square() > INDEPENDENT_SHARE * base.diagonal().array())
          .all()) {
    return;
  }
  const Spectrum spectrum = spectrum_of(base);
  Index culprit = 0;
  spectrum.vectors.row(base.rows() - 1).cwiseAbs().maxCoeff(&culprit);
  throw InputError(
      "G M G' + Ve is not positive definite: its eigenvalues run from {:.3g} to {:.3g}, and the "
      "lowest is mostly that of \"{}\". Look for a repeated experiment with no uncertainty of its "
      "own or for an impossible correlation, or set the job key \"floor\"",
      spectrum.values.minCoeff(), spectrum.values.maxCoeff(), responses.experiment_names[culprit]);
}

// The variance left once the experiments are known is least with no method error.
void require_target_variances(const Projection& projection) {
  const Matrix whitened = Cholesky::of(projection.base())->whiten(projection.cross());
  const Vector prior = projection.prior_variance();
  for (Index target = 0; target < prior.size(); ++target) {
    const double left = prior[target] - whitened.col(target).squaredNorm();
    if (prior[target] >= 0 && left >= -1e-9 * prior[target]) continue;
    throw InputError(
        "the variance of the target \"{}\" is negative {} the adjustment, {:.3g}, so M or Ve is "
        "indefinite where it matters; the job key \"floor\" raises their eigenvalues",
        projection.responses.target_names[target], prior[target] < 0 ? "before" : "after",
        prior[target] < 0 ? prior[target] : left);
  }
}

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

// sum += left right, through the batch kernel, one strip of `right` that fits the cache at a time.
template <class Right>
void add_product(const MatrixView& left, const Right& right, Eigen::Ref<Matrix> sum) {
  Matrix strip;
  for (Index first = 0; first < right.cols(); first += STRIP) {
    const Index width = std::min(STRIP, right.cols() - first);
    strip.resize(right.rows(), batch_width(width));
    strip.rightCols(strip.cols() - width).setZero();
    // A cache line of columns at a time, since `right` may be a transpose with very long rows.
    Index column = 0;
    for (; !Right::IsRowMajor && column + 8 <= width; column += 8) {
      strip.middleCols<8>(column) = right.template middleCols<8>(first + column);
    }
    strip.middleCols(column, width - column) = right.middleCols(first + column, width - column);
    sum.middleCols(first, width) += transform_batch(left, strip).leftCols(width);
  }
}

template <class Block>
void add_times_block(const MatrixView& rows, const Block& block, Eigen::Ref<Matrix> sum) {
  const auto used = few_rows_in_use(rows, rows);
  if (!used) return add_product(rows, block, sum);
  Matrix part = Matrix::Zero(std::ssize(*used), block.cols());
  add_product(rows(*used, Eigen::indexing::all), block, part);
  for (Index i = 0; i < part.rows(); ++i) sum.row((*used)[i]) += part.row(i);
}

// Adds left right' to the lower triangle, for little more than half the work.
void add_lower(const MatrixView& left, const MatrixView& right, Matrix& lower) {
  for (Index first = 0; first < lower.rows(); first += STRIP) {
    const Index below = lower.rows() - first, width = std::min(STRIP, below);
    add_product(left.bottomRows(below), right.middleRows(first, width).transpose(),
                lower.block(first, first, below, width));
  }
}

}  // namespace

Matrix Projection::base() const {
  return joint.topLeftCorner(experiments(), experiments()) + responses.experiment_covariance;
}

Matrix times_prior(const MatrixView& rows, const Prior& prior) {
  Matrix product = large_matrix(rows.rows(), rows.cols());
  product.setZero();
  prior.for_each_block([&](const PriorBlock& block) {
    const Index height = block.values.rows(), width = block.values.cols();
    add_times_block(rows.middleCols(block.row, height), block.values,
                    product.middleCols(block.column, width));
    if (block.is_diagonal()) return;
    add_times_block(rows.middleCols(block.column, width), block.values.transpose(),
                    product.middleCols(block.row, height));
  });
  return product;
}

Projection project(const Problem& problem, const Matrix& product) {
  constexpr Index PANEL = 256;
  Matrix lower = Matrix::Zero(product.rows(), product.rows());
  for (Index first = 0; first < product.cols(); first += PANEL) {
    const Index width = std::min(PANEL, product.cols() - first);
    const auto left = product.middleCols(first, width),
               right = problem.sensitivity.middleCols(first, width);
    if (const auto used = few_rows_in_use(left, right)) {
      Matrix part = Matrix::Zero(std::ssize(*used), std::ssize(*used));
      add_lower(left(*used, Eigen::indexing::all), right(*used, Eigen::indexing::all), part);
      lower(*used, *used) += part;
    } else {
      add_lower(left, right, lower);
    }
  }
  return checked_projection(lower.selfadjointView<Eigen::Lower>(), problem.responses);
}

Projection project(const Problem& problem) {
  return project(problem, times_prior(problem.sensitivity, *problem.prior));
}

Projection checked_projection(Matrix joint, Responses responses) {
  Projection projection{std::move(joint), std::move(responses)};
  if (!projection.joint.allFinite()) throw InputError("G M G' overflows; check the units");
  require_positive_definite(projection.base(), projection.responses);
  require_target_variances(projection);
  if (std::optional<Matrix>& stated = projection.responses.method_covariance) {
    stated = with_place(projection.responses.place_of("method_covariance"),
                        [&] { return without_negative_eigenvalues(*stated); });
  }
  return projection;
}

}  // namespace abic::covariance
