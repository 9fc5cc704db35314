#include "abic/adjust/held_out.h"

#include <algorithm>
#include <map>

#include "abic/core/error.h"
#include "abic/core/interruption.h"
#include "abic/core/progress.h"
#include "abic/core/weights.h"
#include "abic/covariance/compression.h"

namespace abic::adjust {
namespace {

using covariance::Model;
using covariance::Term;
using Groups = std::vector<std::vector<Index>>;

// The budget of all the fits, in cycles: about a third of a second.
constexpr double BUDGET = 1e9;
// The starts of a fit, where the budget does not even allow one for each group.
constexpr Index FEW_STARTS = 4;
// From this many experiments on it has one start.
constexpr Index MANY_EXPERIMENTS = 500;
// A term does not reach experiments that have less than this share of its trace.
constexpr double NEGLIGIBLE_SHARE = 1e-12;

Index fold_count(const ModelSpace& space, const covariance::RowSpec& row, Index groups) {
  const auto r = static_cast<double>(space.used.size());
  double cycles = 0;
  bool needs_fits = row.members.size() > 1;
  for (const Index member : row.members) {
    const auto q = static_cast<double>(space.models[member].q());
    const double descents = q > 1 || space.models[member].doubts.size() > 0 ? 32 : 4;
    cycles += descents * (4e4 + r * r * (r + 10 * q));
    needs_fits = needs_fits || q > 0;
  }
  return needs_fits ? std::min(groups, std::max<Index>(2, static_cast<Index>(BUDGET / cycles))) : 0;
}

// One model's fit without a fold.
struct FoldFit {
  double abic = 0;
  // A term that does not reach the other experiments keeps its θ from the fit to all.
  Vector theta;
  // The variance that such terms give each experiment.
  Vector unfitted_variance;
};

// A projection and a model with the same likelihood, in the form of the compression. Nothing unless
// that leaves each term whole.
std::optional<ModelSpace> compressed_space(const covariance::TotalCovariance& total) {
  const covariance::Compression* const compression = total.compression();
  const Model& model = total.model();
  if (compression == nullptr || std::ssize(compression->terms) != model.q()) return std::nullopt;
  // For many terms the fit needs the whole inverse, which is then no cheaper.
  if (4 * model.q() > total.projection().experiments()) return std::nullopt;
  ModelSpace space{{}, {}, {{model.name, std::nullopt, compression->terms, model.place}}};
  covariance::Projection& projection = space.projection;
  projection.responses.experiment_names = total.projection().responses.experiment_names;
  projection.responses.residual = total.projection().responses.residual;
  projection.responses.experiment_covariance = compression->noise;
  projection.low_rank = std::make_shared<covariance::LowRank>(compression->form);
  projection.base_factor = total.quick_factor_at(Vector::Zero(model.q()));
  if (projection.base_factor.low_rank() == nullptr) return std::nullopt;
  return space;
}

// `fit` comes in as the fit to all, and `projection` is that of the experiments that are kept.
void fit_among(const std::vector<Index>& kept, const covariance::Projection& projection,
               const Model& model, covariance::Optimizer optimizer,
               std::optional<Index> most_starts, FoldFit& fit) {
  std::vector<Model> models = {{model.name, std::nullopt, {}, model.place, {}, model.doubts}};
  if (model.fixed) models[0].fixed = model.fixed->among(kept);
  std::vector<Index> fitted;
  for (Index k = 0; k < std::ssize(model.terms); ++k) {
    const Term& term = model.terms[k];
    const Vector diagonal = term.diagonal();
    if (diagonal(kept).sum() <= NEGLIGIBLE_SHARE * diagonal.sum()) {
      fit.unfitted_variance += fit.theta[k] * diagonal;
      continue;
    }
    models[0].terms.push_back(term.among(kept));
    fitted.push_back(k);
  }
  for (Index k = std::ssize(model.terms); k < model.q(); ++k) fitted.push_back(k);
  const covariance::Fits fits = covariance::Fitter(projection, models, optimizer)
                                    .fit_one(*projection.responses.residual, most_starts)[0];
  fit.abic = fits.abic(0, 0);
  if (!fitted.empty()) fit.theta(fitted) = fits.theta.col(0);
}

// The experiments of other groups get zeros.
LeaveOneOut predict(const covariance::TotalCovariance& total, const FoldFit& fit,
                    const Groups& groups) {
  const covariance::Projection& projection = total.projection();
  const Vector& d = *projection.responses.residual;
  const auto [mean, variance] = total.quick_factor_at(fit.theta).held_out(groups, d);
  // The difference may cancel, but cannot really fall below this.
  const Vector least = variance.cwiseMin(projection.responses.experiment_covariance.diagonal());
  return {mean, (variance - fit.unfitted_variance).cwiseMax(least)};
}

// The row's predictions for these groups, from its members' fits.
LeaveOneOut mix(const std::vector<covariance::TotalCovariance>& totals,
                const covariance::RowSpec& row, const std::vector<FoldFit>& fits,
                const Groups& groups) {
  const Index r = totals.front().projection().experiments(), count = std::ssize(fits);
  Vector abic(count);
  std::ranges::transform(fits, abic.begin(), &FoldFit::abic);
  const Vector weights = row.kind == covariance::RowSpec::Kind::select
                             ? Vector::Unit(count, std::ranges::min_element(abic) - abic.begin())
                             : model_weights(abic);
  Matrix predictions = Matrix::Zero(count, r);
  Vector variance = Vector::Zero(r);
  for (Index m = 0; m < count; ++m) {
    if (weights[m] == 0) continue;
    const LeaveOneOut own = predict(totals[m], fits[m], groups);
    predictions.row(m) = own.prediction;
    variance += weights[m] * own.variance;
  }
  variance += deviations_of(predictions, weights).colwise().squaredNorm();
  return {predictions.transpose() * weights, variance};
}

}  // namespace

Groups members_of_groups(const covariance::Responses& responses) {
  const std::vector<std::string>& labels = responses.experiment_groups.empty()
                                               ? responses.experiment_names
                                               : responses.experiment_groups;
  Groups groups;
  std::map<std::string, std::size_t> numbers;
  for (Index i = 0; i < responses.experiments(); ++i) {
    const auto [entry, is_new] = numbers.emplace(labels[i], groups.size());
    if (is_new) groups.emplace_back();
    groups[entry->second].push_back(i);
  }
  return groups;
}

HeldOut held_out(const ModelSpace& space, const covariance::RowSpec& row,
                 const std::vector<AdjustmentRow>& model_rows, covariance::Optimizer optimizer,
                 Index experiments) {
  const Vector unknown = Vector::Constant(experiments, std::nan(""));
  HeldOut result{unknown, unknown};
  const Groups groups = members_of_groups(space.projection.responses);
  if (groups.size() < 2) return result;
  result.folds = fold_count(space, row, std::ssize(groups));
  const Index folds = std::max<Index>(1, result.folds), r = std::ssize(space.used);
  std::optional<Index> most_starts;
  if (folds < std::ssize(groups)) most_starts = r < MANY_EXPERIMENTS ? FEW_STARTS : 1;
  // Each compresses its Vt once, for all folds.
  std::vector<covariance::TotalCovariance> totals;
  for (const Index m : row.members) totals.emplace_back(space.projection, space.models[m]);
  Stage stage({"fits without a group", folds});
  for (Index fold = 0; fold < folds; ++fold) {
    throw_if_stopped();
    stage.reach(fold);
    Groups left_out;
    std::vector<Index> inside, kept;
    for (Index g = 0; g < std::ssize(groups); ++g) {
      if (g % folds == fold) left_out.push_back(groups[g]);
      std::ranges::copy(groups[g], std::back_inserter(g % folds == fold ? inside : kept));
    }
    std::ranges::sort(kept);
    std::vector<FoldFit> fits;
    for (const Index m : row.members) fits.push_back({0, model_rows[m].theta, Vector::Zero(r)});
    try {
      std::optional<covariance::Projection> others;
      for (std::size_t m = 0; m < fits.size() && result.folds > 0; ++m) {
        if (const std::optional<ModelSpace> small = compressed_space(totals[m])) {
          fit_among(kept, covariance::restricted(small->projection, kept), small->models.front(),
                    optimizer, most_starts, fits[m]);
          continue;
        }
        if (!others) others = covariance::restricted(space.projection, kept);
        fit_among(kept, *others, totals[m].model(), optimizer, most_starts, fits[m]);
      }
      const LeaveOneOut predicted = mix(totals, row, fits, left_out);
      for (const Index i : inside) {
        result.prediction[space.used[i]] = predicted.prediction[i];
        result.variance[space.used[i]] = predicted.variance[i];
      }
    } catch (const InputError&) {
      // Rounding can defeat a fit to a part of the experiments. Then the fold has no prediction.
      continue;
    }
  }
  return result;
}

}  // namespace abic::adjust
