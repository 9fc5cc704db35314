// Where S is in the low-rank form, so is V = S + the variances of the experiments' own errors. Let
// those effects have the variances v and the loadings s, and let y be the effects of the schedule's
// last block, which reach the experiments through Z. Given y, and with A = diag(v s), they have
//   the mean A V⁻¹(d − Z y)   and the covariance   diag(v) − A V⁻¹A
// Only products of that covariance with the quantities are summed, and the covariance of the
// coordinates, from which all else follows.
#include "robust/moments.h"

namespace abic::robust {
namespace {

class LowRankMoments : public Moments {
 public:
  LowRankMoments(const Model& model, const Matrix& rows, const Vector& residual)
      : model_(model),
        stated_(*model.low_rank->low_rank()),
        block_(model.schedule.blocks.back().effects),
        columns_(rows.transpose()),
        loadings_(residual.size()),
        sources_(Matrix::Zero(residual.size(), std::ssize(block_) + 1)),
        products_(Matrix::Zero(columns_.rows(), columns_.cols())),
        offset_squares_(Vector::Zero(model.terms.offsets())),
        coordinate_sum_(Vector::Zero(stated_.loadings().cols())),
        coordinate_products_(Matrix::Zero(coordinate_sum_.size(), coordinate_sum_.size())) {
    const std::vector<Effect>& effects = model.terms.effects;
    for (Index i = 0; i < loadings_.size(); ++i) loadings_[i] = effects[i].loading;
    for (Index j = 0; j < std::ssize(block_); ++j) {
      const Effect& effect = effects[block_[j]];
      for (const Index i : effect.experiments) sources_(i, j) = effect.loading;
    }
    sources_.rightCols(1) = residual;
  }

  Draw add_draw(Chain& chain, Index /*number*/, Index /*draws*/) override {
    const Index r = loadings_.size(), m = std::ssize(block_), p = columns_.cols();
    const Vector v = chain.sweep_the_rest().head(r), a = v.cwiseProduct(loadings_);
    const covariance::LowRankFactor total = stated_.plus(a.cwiseProduct(loadings_));
    // With w ~ N(0, v + A S⁻¹A), the values w + A V⁻¹(d − Z y − s w) are an exact draw.
    const Vector noise = stated_.unwhiten(chain.normals(r));
    const Vector w = v.cwiseSqrt().cwiseProduct(chain.normals(r)) - a.cwiseProduct(noise);
    Matrix whitened(r, m + 2 + p);
    whitened << sources_, loadings_.cwiseProduct(w), a.asDiagonal() * columns_.topRows(r);
    whitened = total.whiten(whitened);
    const auto z = whitened.leftCols(m), quantities = whitened.rightCols(p);
    const Matrix gram = z.transpose() * whitened;
    const Mixture y = chain.mix_last_block(gram.leftCols(m), gram.col(m));

    const Matrix through_y = Matrix(columns_(block_, Eigen::indexing::all)) - gram.rightCols(p);
    const Matrix y_with_quantities = y.covariance * through_y;
    Matrix solved(r, 2 + p);
    solved << whitened.col(m) - z * y.mean, whitened.col(m) - whitened.col(m + 1) - z * y.values,
        quantities + z * y_with_quantities;
    solved = a.asDiagonal() * total.unwhiten(solved);

    products_.topRows(r) += v.asDiagonal() * columns_.topRows(r) - solved.rightCols(p);
    products_(block_, Eigen::indexing::all) += y_with_quantities;
    offset_squares_ +=
        all_effects(Vector::Zero(r), y.covariance.diagonal()).tail(offset_squares_.size());
    add_coordinates(total, y);
    chain.set_values(all_effects(w + solved.col(1), y.values));
    return {all_effects(solved.col(0), y.mean), y.sizes, y.presence, model_.draw_cost(r)};
  }

  void add_products(const Matrix& effects, double weight) override {
    products_.noalias() += weight * effects.transpose() * Matrix(effects * columns_);
    offset_squares_ +=
        weight * effects.rightCols(offset_squares_.size()).colwise().squaredNorm().transpose();
  }

  Vector squares() const override { return products_.cwiseProduct(columns_).colwise().sum(); }

  void finish(double draws, Posterior& posterior) override {
    posterior.offset_variance = offset_squares_ / draws;
    posterior.covariance_with_gain = products_.leftCols(model_.effect_gain.rows()) / -draws;
    const Vector mean = coordinate_sum_ / draws;
    posterior.coordinate_covariance = coordinate_products_ / draws - mean * mean.transpose();
  }

 private:
  Vector all_effects(const Vector& own, const Vector& of_block) const {
    Vector all = Vector::Zero(columns_.rows());
    all.head(own.size()) = own;
    all(block_) = of_block;
    return all;
  }

  void add_coordinates(const covariance::LowRankFactor& total, const Mixture& y) {
    const Matrix means = total.coordinate_means(sources_);
    const auto response = means.leftCols(y.mean.size());
    Vector mean = means.rightCols(1) - response * y.mean;
    if (coordinate_origin_.size() == 0) coordinate_origin_ = mean;
    mean -= coordinate_origin_;
    coordinate_sum_ += mean;
    coordinate_products_ += total.coordinate_covariance();
    coordinate_products_.noalias() += Matrix(response * y.covariance) * response.transpose();
    coordinate_products_.noalias() += mean * mean.transpose();
  }

  const Model& model_;
  const covariance::LowRankFactor& stated_;
  const std::vector<Index>& block_;
  // The quantities, s, and [Z d].
  Matrix columns_;
  Vector loadings_;
  Matrix sources_;
  // The sums for the effects with the quantities, and for each offset with itself.
  Matrix products_;
  Vector offset_squares_;
  // The coordinates are summed as differences from their first mean.
  Vector coordinate_origin_, coordinate_sum_;
  Matrix coordinate_products_;
};

}  // namespace

std::unique_ptr<Moments> make_low_rank_moments(const Model& model, const Matrix& rows,
                                               const Vector& residual) {
  return std::make_unique<LowRankMoments>(model, rows, residual);
}

}  // namespace abic::robust
