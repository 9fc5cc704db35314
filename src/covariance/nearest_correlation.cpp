// Minimises Σ w (x - c)² over positive semidefinite X with fixed diagonal blocks, by the
// alternating direction method of multipliers. It alternates between a matrix that is semidefinite
// and one that has the fixed blocks. A last step gives both properties exactly, however far the two
// have met.
#include "abic/covariance/nearest_correlation.h"

#include <algorithm>
#include <cmath>

#include "abic/core/interruption.h"
#include "abic/core/linalg.h"

namespace abic::covariance {
namespace {

// The method's penalty and over-relaxation, which were the quickest on evaluated libraries.
constexpr double PENALTY = 2;
constexpr double RELAXATION = 1.7;
// The steps end when no entry moves or disagrees by more than this.
constexpr double TOLERANCE = 1e-9;
// An eigenvalue of a kept block that is smaller is zero, to the digits of a stored library.
constexpr double SINGULAR = 1e-6;

// A step takes an eigendecomposition. Fifty steps come within about 0.1% of the least distance; a
// small matrix can afford many more, and a very large one only a few.
Index most_steps(Index order) {
  const double work = std::pow(static_cast<double>(order), 3);
  const double wanted = std::clamp(1e7 / work, 50.0, 5000.0);
  const double affordable = std::max(3e10 / work, 3.0);
  return static_cast<Index>(std::min(wanted, affordable));
}

Matrix semidefinite_part(Matrix symmetric) {
  const Spectrum spectrum = spectrum_of(symmetric);
  const Index negative = (spectrum.values.array() < 0).count();
  const Matrix square_root = (-spectrum.values.tail(negative)).cwiseSqrt().asDiagonal() *
                             spectrum.vectors.bottomRows(negative);
  if (negative > 0) symmetric.noalias() += square_root.transpose() * square_root;
  return symmetric;
}

// A kept block, without the directions in which it is singular. Those cannot be correlated with
// anything, and the steps would be very slow to find that out.
struct KeptBlock {
  KeptBlock(const Matrix& given, Part positions)
      : part(std::move(positions)), range(spectrum_of(given(part, part))) {
    const Index rank = (range.values.array() > SINGULAR).count();
    range.values.conservativeResize(rank);
    range.vectors.conservativeResize(rank, Eigen::NoChange);
    values = range.with_values(range.values);
  }

  // S such that values - S reached S' is semidefinite. It shrinks only the directions in which
  // `reached` is the larger.
  Matrix shrinker(const Matrix& reached) const {
    const Vector square_roots = range.values.cwiseSqrt();
    const Matrix whitener = square_roots.cwiseInverse().asDiagonal() * range.vectors;
    const Spectrum excess = spectrum_of(whitener * reached * whitener.transpose());
    return range.vectors.transpose() * square_roots.asDiagonal() *
           excess.with_values(excess.values.array().max(1).rsqrt()) * whitener;
  }

  Part part;
  Spectrum range;
  Matrix values;
};

// Orthonormal rows that span the ranges of the kept blocks.
Matrix free_directions(const std::vector<KeptBlock>& kept, Index order) {
  Matrix directions = Matrix::Zero(order, order);
  Index count = 0;
  for (const KeptBlock& block : kept) {
    directions(Eigen::seqN(count, block.range.values.size()), block.part) = block.range.vectors;
    count += block.range.values.size();
  }
  return directions.topRows(count);
}

Matrix semidefinite_part_along(const Matrix& directions, Matrix symmetric) {
  if (directions.rows() == symmetric.rows()) return semidefinite_part(std::move(symmetric));
  return directions.transpose() *
         semidefinite_part(directions * symmetric * directions.transpose()) * directions;
}

Matrix nearly_nearest(const Matrix& given, const std::vector<KeptBlock>& kept) {
  const auto restore_own_blocks = [&](Matrix& matrix) {
    for (const KeptBlock& block : kept) matrix(block.part, block.part) = block.values;
  };
  // An entry of 20 says nothing but its sign. Aiming at it would drag its neighbours along.
  const auto aim = given.array().max(-1).min(1);
  const auto weight = given.array().square().max(1).inverse();
  const Matrix directions = free_directions(kept, given.rows());
  Matrix fixed = aim, multiplier = Matrix::Zero(given.rows(), given.cols()), semidefinite;
  restore_own_blocks(fixed);
  for (Index steps = most_steps(given.rows()); steps > 0; --steps) {
    throw_if_stopped();
    semidefinite = semidefinite_part_along(directions, fixed - multiplier);
    multiplier += RELAXATION * semidefinite + (1 - RELAXATION) * fixed;
    const double disagreement = (semidefinite - fixed).cwiseAbs().maxCoeff();
    fixed = (weight * aim + PENALTY * multiplier.array()) / (weight + PENALTY);
    restore_own_blocks(fixed);
    multiplier -= fixed;
    if (std::max(disagreement, (semidefinite - fixed).cwiseAbs().maxCoeff()) < TOLERANCE) break;
  }
  return semidefinite;
}

}  // namespace

bool is_possible(Matrix correlation) {
  for (Index i = 0; i < correlation.rows(); ++i) {
    const auto sizes = correlation.row(i).cwiseAbs();
    if (sizes.maxCoeff() > LARGEST_ROUNDED_CORRELATION) return false;
    // By Gershgorin's theorem, this outweighs any rounding of the row's entries.
    correlation(i, i) = 1 + std::min(STORED_ROUNDING * sizes.sum(), LARGEST_SLACK);
  }
  return Cholesky::of(std::move(correlation)).has_value();
}

Matrix nearest_correlation(const Matrix& given, const std::vector<Part>& kept) {
  std::vector<KeptBlock> blocks;
  blocks.reserve(kept.size());
  for (const Part& part : kept) blocks.emplace_back(given, part);
  Matrix nearest = nearly_nearest(given, blocks);

  // Shrinking keeps the matrix semidefinite, and so does then raising its diagonal blocks.
  using Eigen::indexing::all;
  for (const KeptBlock& block : blocks) {
    const Part& part = block.part;
    const Matrix shrink = block.shrinker(nearest(part, part));
    nearest(part, all) = Matrix(shrink * Matrix(nearest(part, all)));
    nearest(all, part) = Matrix(Matrix(nearest(all, part)) * shrink.transpose());
  }
  mirror_lower(nearest);
  for (const Part& part : kept) nearest(part, part) = given(part, part);
  return nearest;
}

}  // namespace abic::covariance
