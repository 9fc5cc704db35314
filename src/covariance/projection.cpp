#include "abic/covariance/projection.h"

#include "abic/core/error.h"
#include "abic/core/linalg.h"
#include "abic/covariance/checks.h"

namespace abic {
namespace {

// An experiment with less of its variance left, once the others are known, only repeats them.
constexpr double INDEPENDENT_SHARE = 1e-13;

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

}  // namespace

std::vector<std::string> numbered_names(const std::string& kind, Index count) {
  std::vector<std::string> names;
  for (Index number = 1; number <= count; ++number) {
    names.push_back(fmt::format("{} {}", kind, number));
  }
  return names;
}

Matrix Projection::base() const {
  return joint.topLeftCorner(experiments(), experiments()) + responses.experiment_covariance;
}

Matrix times_prior(const MatrixView& rows, const Prior& prior) {
  Matrix product = Matrix::Zero(rows.rows(), rows.cols());
  prior.for_each_block([&](const PriorBlock& block) {
    const Index height = block.values.rows(), width = block.values.cols();
    product.middleCols(block.column, width).noalias() +=
        rows.middleCols(block.row, height) * block.values;
    if (block.is_diagonal()) return;
    product.middleCols(block.row, height).noalias() +=
        rows.middleCols(block.column, width) * block.values.transpose();
  });
  return product;
}

Projection project(const Problem& problem, const Matrix& product) {
  // Bands of the lower triangle take little more than half the work of the whole product.
  constexpr Index BAND = 128;
  const Index size = product.rows();
  Matrix lower(size, size);
  for (Index first = 0; first < size; first += BAND) {
    const Index rows = std::min(BAND, size - first);
    lower.block(first, 0, rows, first + rows).noalias() =
        product.middleRows(first, rows) * problem.sensitivity.topRows(first + rows).transpose();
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
    stated =
        with_place("/method_covariance", [&] { return without_negative_eigenvalues(*stated); });
  }
  return projection;
}

}  // namespace abic
