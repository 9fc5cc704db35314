// With a dense precision, the effects' whole covariance is summed.
#include <algorithm>

#include "robust/moments.h"

namespace abic::robust {
namespace {

class DenseMoments : public Moments {
 public:
  DenseMoments(const Model& model, const Matrix& rows)
      : model_(model), rows_(rows), products_(Matrix::Zero(rows.cols(), rows.cols())) {}

  Draw add_draw(Chain& chain, Index number, Index draws) override {
    Draw draw;
    const bool has_small_problem = model_.schedule.small_draws > 0;
    const EffectPosterior held = has_small_problem ? with_small_problem(chain, draw) : chain.next();
    if (!has_small_problem) draw = {held.mean(), chain.sizes(), chain.sizes().cwiseSign()};
    draw.cycles = model_.draw_cost(held.active());
    if (number % DRAWS_A_COVARIANCE == 0) {
      held.add_covariance(static_cast<double>(std::min(draws, DRAWS_A_COVARIANCE)), products_);
      draw.cycles += 2 * (draw.cycles - model_.draw_cost(0));
    }
    if (number == 0) draw.cycles += static_cast<double>(rows_.rows() * products_.size()) / 4;
    return draw;
  }

  void add_products(const Matrix& effects, double weight) override {
    products_.noalias() += weight * effects.transpose() * effects;
  }

  Vector squares() const override {
    return (rows_ * products_).cwiseProduct(rows_).rowwise().sum();
  }

  void finish(double draws, Posterior& posterior) override {
    products_ /= draws;
    posterior.offset_variance = products_.diagonal().tail(model_.terms.offsets());
    posterior.covariance_with_gain = products_ * model_.effect_gain.transpose();
    posterior.effect_covariance = std::move(products_);
  }

 private:
  // Sums what the effects of the last block add to the covariance. It returns the posterior of the
  // other effects, with those held.
  EffectPosterior with_small_problem(Chain& chain, Draw& draw) {
    const Matrix& precision = model_.schedule.precision.dense();
    const Block& block = model_.schedule.blocks.back();
    EffectPosterior held(precision, chain.pull(), chain.sweep_the_rest());
    const EffectPosterior::Coupling coupling =
        held.coupling_to(precision(block.effects, Eigen::indexing::all));
    const Mixture mixture = chain.mix_last_block(
        block.precision - coupling.precision, Vector(chain.pull()(block.effects)) - coupling.pull);

    // How the block's effects move the active ones, and themselves.
    const Index count = std::ssize(block.effects);
    Matrix reach(held.active() + count, count);
    reach << -coupling.response, Matrix::Identity(count, count);
    std::vector<Index> reached = held.active_effects();
    reached.insert(reached.end(), block.effects.begin(), block.effects.end());
    products_(reached, reached) += Matrix(Matrix(reach * mixture.covariance) * reach.transpose());
    draw = {held.mean(), mixture.sizes, mixture.presence};
    draw.mean(reached) += Vector(reach * mixture.mean);
    Vector values = held.draw(chain.normals(held.active()));
    values(reached) += Vector(reach * mixture.values);
    chain.set_values(std::move(values));
    return held;
  }

  const Model& model_;
  const Matrix& rows_;
  Matrix products_;
};

}  // namespace

std::unique_ptr<Moments> make_dense_moments(const Model& model, const Matrix& rows) {
  return std::make_unique<DenseMoments>(model, rows);
}

}  // namespace abic::robust
