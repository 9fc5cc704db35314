#include "abic/covariance/total_covariance.h"

#include <stdexcept>

#include "abic/core/error.h"
#include "abic/core/safe_norm.h"
#include "abic/covariance/compression.h"
#include "abic/covariance/planned.h"
#include "abic/covariance/rounding.h"

namespace abic::covariance {
namespace {

// Adding a matrix to A perturbs the sum by about EPSILON Σ B_ii (A⁻¹)_ii, relatively. A diagonal
// matrix does no harm at any size, since Cholesky's method is indifferent to the scale of a row.
double rounding_rate(const Term& term, const Vector& precision) {
  return term.is_diagonal() ? 0 : term.diagonal().dot(precision);
}

// A relative error of Vt moves a shift by up to √χ² times as many standard deviations. The
// threshold of negligible rounding allows for a √χ² of 100, so this says by how much the residual
// passes that.
double residual_magnification(const Projection& projection) {
  if (!projection.responses.residual) return 1;
  const Matrix residual = known_residual(projection.responses);
  return std::max(1.0, safe_norm(projection.base_factor.whiten(residual)) / 100);
}

// A term of rank one that reaches several experiments becomes a coordinate of its own.
std::optional<Factor> low_rank_factor(const LowRank& form,
                                      std::vector<BlockDiagonal::Weighted> parts,
                                      const std::vector<Term>& terms, const Vector& theta) {
  Vector diagonal = Vector::Zero(form.experiments.rows());
  std::vector<Vector> columns;
  for (Index k = 0; k < theta.size(); ++k) {
    const Term& term = terms[k];
    if (theta[k] == 0) continue;
    if (term.is_diagonal()) {
      diagonal += theta[k] * term.diagonal();
    } else if (term.shape == Term::Shape::rank_one) {
      columns.emplace_back(std::sqrt(theta[k]) * term.values.row(0));
    } else {
      if (term.shape == Term::Shape::dense) throw std::logic_error("a dense term has no blocks");
      parts.push_back({theta[k], term.blocks});
    }
  }
  std::optional<LowRankFactor> factor =
      LowRankFactor::of(BlockDiagonal::sum(diagonal, parts, LowRankFactor::PANEL_ROWS),
                        with_columns(form.experiments, columns), form.coordinates);
  if (!factor) return std::nullopt;
  return Factor(std::move(*factor));
}

}  // namespace

TotalCovariance::TotalCovariance(const Projection& projection, const Model& model)
    : projection_(projection),
      model_(model),
      rounding_rates_(Vector::Zero(model.q())),
      term_square_roots_(model.terms.size()) {
  const double magnification = residual_magnification(projection);
  for (Index k = 0; k < std::ssize(model.terms); ++k) {
    rounding_rates_[k] = magnification * rounding_rate(model.terms[k], projection.base_precision);
  }
  if (model.fixed && !model.fixed->is_diagonal()) {
    fixed_rounding_ = magnification * model.fixed->diagonal().dot(projection.base_precision);
  }
}

bool TotalCovariance::can_be_summed(const Vector& theta) const {
  return !projection_.is_refined &&
         EPSILON * (fixed_rounding_ + rounding_rates_.dot(theta)) <= NEGLIGIBLE_ROUNDING;
}

const Matrix& TotalCovariance::term_square_root(Index k) const {
  if (!term_square_roots_[k]) term_square_roots_[k] = model_.terms[k].square_root();
  return *term_square_roots_[k];
}

LqFactors TotalCovariance::square_root(const Vector& theta) const {
  const Index r = projection_.experiments();
  const Matrix fixed_square_root =
      model_.fixed ? thin_square_root_of(model_.fixed->dense()) : Matrix(r, 0);
  Index columns = r + fixed_square_root.cols();
  for (Index k = 0; k < theta.size(); ++k) columns += theta[k] > 0 ? term_square_root(k).cols() : 0;
  Matrix square_roots(r, columns);
  Index filled = 0;
  const auto append = [&](const Matrix& square_root, double factor) {
    square_roots.middleCols(filled, square_root.cols()) = factor * square_root;
    filled += square_root.cols();
  };
  append(projection_.base_factor.lower(), 1);
  append(fixed_square_root, 1);
  for (Index k = 0; k < theta.size(); ++k) {
    if (theta[k] > 0) append(term_square_root(k), std::sqrt(theta[k]));
  }
  return LqFactors(std::move(square_roots));
}

Vector TotalCovariance::dense_diagonal(const Vector& theta) const {
  Vector diagonal = Vector::Zero(projection_.experiments());
  if (fixed_rounding_ > 0) diagonal = model_.fixed->diagonal();
  for (Index k = 0; k < theta.size(); ++k) {
    const Term& term = model_.terms[k];
    if (term.shape == Term::Shape::dense || term.shape == Term::Shape::blocks) {
      diagonal += theta[k] * term.diagonal();
    }
  }
  return diagonal;
}

Matrix TotalCovariance::joint_at(const Vector& theta) const {
  if (model_.doubts.factors.empty()) return projection_.joint;
  const Vector scales = part_scales(model_.doubts, theta);
  Matrix joint = Matrix::Zero(projection_.joint.rows(), projection_.joint.cols());
  for (const PriorParts::Piece& piece : projection_.prior_parts.at(model_.name).pieces) {
    joint += scales[piece.a] * scales[piece.b] * piece.joint;
  }
  return joint;
}

// The pieces of M are plain products, so only the plain formulas apply, with their errors.
JointFactor TotalCovariance::with_doubts_at(const Vector& theta) const {
  const Index r = projection_.experiments(), t = projection_.targets();
  const Matrix joint = joint_at(theta);
  Matrix total = joint.topLeftCorner(r, r) +
                 experiment_covariance_at(model_.doubts, projection_.responses, theta);
  model_.add_to(total, theta);
  const Vector sizes = total.diagonal(), prior = joint.diagonal().tail(t);
  if (std::optional<Cholesky> factor = Cholesky::of(std::move(total))) {
    Matrix loadings = factor->whiten(joint.topRightCorner(r, t)).transpose();
    Vector variance = prior - loadings.rowwise().squaredNorm();
    const Vector errors = EPSILON * (prior + factor->unwhitened_rows(loadings).cwiseAbs2() * sizes);
    if (EPSILON * sizes.dot(factor->inverse_diagonal()) <= REFUSED_ROUNDING &&
        (errors.array() <= REFUSED_ROUNDING * variance.array()).all()) {
      return {std::move(*factor), std::move(loadings), std::move(variance)};
    }
  }
  throw InputError::at(model_.place,
                       "with its fitted M and Ve a variance is negative or lost in rounding, "
                       "because M is indefinite or very wide; repair M, or narrow the prior");
}

bool TotalCovariance::is_zero_at(const Vector& theta) const {
  return model_.doubts.size() == 0 && theta.isZero(0) && (!model_.fixed || model_.fixed->is_zero());
}

void TotalCovariance::require_resolved(const Vector& theta, const Factor& total) const {
  if (EPSILON * dense_diagonal(theta).dot(total.inverse_diagonal()) <= REFUSED_ROUNDING) return;
  throw InputError::at(model_.place,
                       "Vm is too large beside G M G' + Ve, and so nearly singular that the "
                       "rounding of its entries decides the result; check the units");
}

std::optional<Factor> TotalCovariance::summed_factor(const Vector& theta) const {
  if (projection_.low_rank) {
    std::vector<BlockDiagonal::Weighted> noise = {{1, projection_.responses.experiment_covariance}};
    if (model_.fixed) noise.push_back({1, *model_.fixed});
    return low_rank_factor(*projection_.low_rank, noise, model_.terms, theta);
  }
  Matrix total = projection_.base();
  model_.add_to(total, theta);
  return Cholesky::of(std::move(total));
}

const Compression* TotalCovariance::compression() const {
  if (!compression_) compression_ = Compression::of(projection_, model_);
  return compression_->get();
}

std::optional<Factor> TotalCovariance::plain_factor_at(const Vector& theta) const {
  const Compression* const small = compression();
  if (small == nullptr) return summed_factor(theta);
  return low_rank_factor(small->form, {{1, small->noise}}, small->terms, theta(small->sources));
}

Factor TotalCovariance::quick_factor_at(const Vector& theta) const {
  std::optional<Factor> factor;
  if (compression() != nullptr && can_be_summed(theta)) factor = plain_factor_at(theta);
  return factor ? *factor : factor_at(theta);
}

Factor TotalCovariance::factor_at(const Vector& theta) const {
  if (is_zero_at(theta)) return projection_.base_factor;
  if (last_ && last_->first == theta) return last_->second.total;
  std::optional<Factor> factor;
  if (projection_.low_rank) {
    factor = summed_factor(theta);
    if (factor && !can_be_summed(theta)) require_resolved(theta, *factor);
  } else if (model_.doubts.size() == 0 && can_be_summed(theta)) {
    factor = summed_factor(theta);
  } else {
    factor = at(theta).total;
  }
  if (!factor) throw InputError::at(model_.place, "its Vm overflows; check the units");
  return *factor;
}

JointFactor TotalCovariance::at(const Vector& theta) const {
  if (!last_ || last_->first.size() != theta.size() || last_->first != theta) {
    last_.reset();
    last_.emplace(theta, computed_at(theta));
  }
  return last_->second;
}

JointFactor TotalCovariance::computed_at(const Vector& theta) const {
  if (model_.doubts.size() > 0) return with_doubts_at(theta);
  const Regression& targets = projection_.targets_given_base;
  if (is_zero_at(theta)) {
    return {projection_.base_factor, targets.loadings, targets.remaining.diagonal()};
  }
  if (projection_.low_rank) {
    const Factor total = factor_at(theta);
    auto [loadings, root] = total.low_rank()->regression_of(projection_.low_rank->targets);
    return {total, std::move(loadings), root.colwise().squaredNorm()};
  }
  if (can_be_summed(theta)) {
    const Factor total = factor_at(theta);
    Matrix loadings = total.whiten(projection_.cross()).transpose();
    Vector variance = projection_.prior_variance() - loadings.rowwise().squaredNorm();
    return {total, std::move(loadings), std::move(variance)};
  }
  const LqFactors factors = square_root(theta);
  const Factor total = factors.triangle();
  require_resolved(theta, total);
  LqFactors::Parts parts = factors.split(targets.loadings);
  return {total, std::move(parts.along),
          targets.remaining.diagonal() + parts.across.rowwise().squaredNorm()};
}

JointFactor joint_factor(const Projection& projection, BlockDiagonal method_covariance) {
  const Model model{{}, std::move(method_covariance), {}};
  return TotalCovariance(projection, model).at(Vector());
}

Spectrum whitened_spectrum(const Term& term, const Cholesky& base_factor) {
  const Matrix dense = term.dense();
  // The plain way is the faster, but each eigenvalue has an error of EPSILON times the largest. A
  // singular B is known beforehand to need the other.
  if (Cholesky::of(dense)) {
    Spectrum spectrum = spectrum_of(base_factor.whiten(base_factor.whiten(dense).transpose()));
    // Only the least eigenvalue comes near this error, and a fit hardly depends on it.
    constexpr double TOLERANCE = 1e-4;
    if (EPSILON * spectrum.values[0] <= TOLERANCE * spectrum.values.minCoeff()) {
      return spectrum;
    }
  }
  return spectrum_from_square_root(base_factor.whiten(term.square_root()));
}

}  // namespace abic::covariance
