#include "abic/robust/effect_precision.h"

#include <algorithm>
#include <numeric>

namespace abic::robust {
namespace {

using covariance::SparseRows;

// Z'.
SparseRows loadings_of(const Terms& terms) {
  SparseRows loadings(std::ssize(terms.effects), terms.experiments());
  for (Index j = 0; j < loadings.rows(); ++j) {
    loadings.startVec(j);
    const Effect& effect = terms.effects[j];
    for (const Index i : effect.experiments) loadings.insertBack(j, i) = effect.loading;
  }
  loadings.finalize();
  return loadings;
}

Matrix dense_product(const SparseRows& left, const Matrix& right) {
  constexpr Index BAND = 64;
  Matrix product(left.rows(), right.cols());
  for (Index first = 0; first < left.rows(); first += BAND) {
    std::vector<Index> rows(std::min(BAND, left.rows() - first));
    std::iota(rows.begin(), rows.end(), first);
    const covariance::DenseRows band = covariance::dense_rows(left, rows);
    product.middleRows(first, std::ssize(rows)).noalias() =
        band.values * Matrix(right(band.columns, Eigen::indexing::all));
  }
  return product;
}

}  // namespace

EffectPrecision::EffectPrecision(const Terms& terms, const covariance::Factor& stated) {
  const covariance::LowRankFactor* const factor = stated.low_rank();
  if (factor == nullptr || terms.offsets() > MOST_LOW_RANK_OFFSETS) {
    dense_ = terms.on_effects(Matrix(terms.on_effects(stated.inverse()).transpose()));
    return;
  }
  const SparseRows loadings = loadings_of(terms);
  const auto& [noise_precision, pulls] = factor->inverse_parts();
  LowRank& parts = low_rank_.emplace();
  parts.local = SparseRows(loadings * noise_precision) * SparseRows(loadings.transpose());
  parts.reach = loadings * pulls;
  parts.response = dense_product(parts.reach, factor->coordinate_covariance());
}

Matrix EffectPrecision::among(const std::vector<Index>& effects) const {
  if (!low_rank_) return dense_(effects, effects);
  const Matrix local = covariance::rows_among(low_rank_->local, effects);
  const covariance::DenseRows reach = covariance::dense_rows(low_rank_->reach, effects);
  const Matrix response = low_rank_->response(effects, reach.columns);
  return Matrix(local(Eigen::indexing::all, effects)) - reach.values * response.transpose();
}

Vector EffectPrecision::remainder(const Vector& pull, const Vector& values) const {
  if (!low_rank_) return pull - dense_ * values;
  Vector both(pull.size() + low_rank_->response.cols());
  both << pull - low_rank_->local * values, low_rank_->response.transpose() * values;
  return both;
}

void EffectPrecision::move(Index effect, double change, Vector& remainder) const {
  if (!low_rank_) {
    remainder -= change * dense_.row(effect).transpose();
    return;
  }
  for (SparseRows::InnerIterator entry(low_rank_->local, effect); entry; ++entry) {
    remainder[entry.col()] -= change * entry.value();
  }
  const auto response = low_rank_->response.row(effect);
  remainder.tail(response.size()) += change * response.transpose();
}

Vector EffectPrecision::pull_on(const std::vector<Index>& effects, const Vector& remainder) const {
  Vector pull = remainder(effects);
  if (!low_rank_) return pull;
  const auto coordinates = remainder.tail(low_rank_->reach.cols());
  const double* const values = low_rank_->reach.valuePtr();
  const auto* const starts = low_rank_->reach.outerIndexPtr();
  for (Index i = 0; i < pull.size(); ++i) {
    const auto row = low_rank_->reach.row(effects[i]);
    // A full row needs no indices.
    pull[i] +=
        row.nonZeros() == row.size()
            ? Eigen::Map<const Vector>(values + starts[effects[i]], row.size()).dot(coordinates)
            : row.dot(coordinates);
  }
  return pull;
}

}  // namespace abic::robust
