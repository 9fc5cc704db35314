#include "abic/average/truth.h"

#include <algorithm>
#include <cmath>

#include "abic/average/averager.h"
#include "abic/average/memory_needs.h"
#include "abic/average/spec.h"

namespace abic::average {
namespace {

// An uncorrelated fit may have fewer samples than points. This cut lets their covariance be
// inverted.
constexpr double LEAST_EIGENVALUE = 1e-8;

// A name is that of a model, or of one variant of a model.
bool is_named(const Analysis& analysis, const Candidate& candidate, const std::string& name) {
  const FitModel& model = analysis.models[candidate.model];
  return model.name == name ||
         (name.starts_with(model.name) && model.name_of(candidate.variant) == name);
}

std::vector<Index> eligible_rows(const Analysis& analysis, const std::vector<Candidate>& candidates,
                                 const std::optional<std::string>& model, const Origin& origin) {
  std::vector<Index> rows;
  for (Index row = 0; row < std::ssize(candidates); ++row) {
    if (!model || is_named(analysis, candidates[row], *model)) rows.push_back(row);
  }
  if (rows.empty()) throw key_error(origin, "truth", "names no model of the job");
  return rows;
}

// Writes the truth at the points `in_use`.
void write_true_values(const Minimum& minimum, const Observations& observations,
                       const std::vector<Index>& in_use, std::span<double> record) {
  const Index count = minimum.points;
  const std::vector<Index> kept(minimum.window.points().begin(),
                                minimum.window.points().begin() + count);
  std::optional<Window> correlated;
  if (!minimum.window.is_correlated()) correlated.emplace(observations, kept, LEAST_EIGENVALUE);
  const Window& window = correlated ? *correlated : minimum.window;
  const Vector fit =
      minimum.estimate(minimum.model.formula, minimum.window.coordinates().leftCols(count)).means;
  Matrix whitened, pull;
  window.whiten((window.mean().head(count) - fit).transpose(), whitened);
  window.unwhiten(whitened.leftCols(count), pull);
  const Matrix covariance = observations.covariance(Eigen::indexing::all, kept);
  Vector values = observations.mean - covariance * pull.leftCols(count).transpose();
  values(kept) = fit;
  std::ranges::transform(in_use, record.begin(), [&](Index point) { return values[point]; });
}

// Sets the data's mean and the covariance, which for samples is that before binning.
void take_noise(const Data& data, FittedTruth& fitted) {
  Observations raw = data.observations;
  for (Index which = 0; which < std::ssize(data.chains); ++which) {
    const Matrix& samples = data.chains[which].samples;
    if (samples.size() > 0) raw.set_samples(samples, which);
  }
  fitted.data_mean = raw.mean(fitted.in_use);
  fitted.covariance = raw.covariance(fitted.in_use, fitted.in_use);
  for (Index i = 0; i < fitted.covariance.rows(); ++i) {
    const Index samples = raw.ensemble_of(fitted.in_use[i]).samples;
    fitted.covariance.row(i) *= static_cast<double>(std::max<Index>(samples, 1));
  }
}

}  // namespace

TimeCorrelation TimeCorrelation::like(const Autocorrelation& measured) {
  // A chain that was not seen to have a slow part has none.
  if (!(measured.factor > 1)) return {};
  const double beyond_lag_zero = (measured.factor - 1) / 2;
  const double only_decay = beyond_lag_zero / (1 + beyond_lag_zero);
  if (!(measured.at_lag_one > 0 && measured.at_lag_one < only_decay)) return {only_decay, 1};
  const double decay = 1 - measured.at_lag_one / beyond_lag_zero;
  return {decay, measured.at_lag_one / decay};
}

std::vector<TrueEnsemble> ensembles_like(const Data& data) {
  std::vector<TrueEnsemble> ensembles;
  for (Index which = 0; which < std::ssize(data.chains); ++which) {
    const bool has_samples = data.chains[which].samples.size() > 0;
    const Chain chain = has_samples ? data.chains[which].chain : Chain{{data.size_of(which)}};
    ensembles.push_back({data.observations.ensembles[which].points, chain, {}, has_samples});
  }
  return ensembles;
}

Index largest_size(const std::vector<TrueEnsemble>& ensembles) {
  Index most = 0;
  for (const TrueEnsemble& ensemble : ensembles) most = std::max(most, ensemble.chain.samples());
  return most;
}

Chain Truth::chain_at(Index size, Index ensemble) const {
  const TrueEnsemble& own = ensembles[ensemble];
  const double share =
      static_cast<double>(own.chain.samples()) / static_cast<double>(largest_size(ensembles));
  const Index samples = size == 0 ? 0 : std::llround(share * static_cast<double>(size));
  return own.has_samples ? own.chain.resized(samples) : Chain{{samples}};
}

double Truth::integrated_time() const {
  double slowest = 0;
  for (const TrueEnsemble& ensemble : ensembles) {
    slowest = std::max(slowest, ensemble.autocorrelation.integrated_time());
  }
  return slowest;
}

Truth fitted_truth(const Analysis& analysis, const Data& data,
                   const std::optional<std::string>& model, const Origin& origin,
                   std::vector<std::string>& notes) {
  const std::vector<Candidate> candidates = analysis.candidates();
  const std::vector<Index> rows = eligible_rows(analysis, candidates, model, origin);
  const Observations observations = observations_of(data, analysis, notes);
  const Matrix no_grid;
  require_memory_to_average(analysis, observations, no_grid, true);
  // On its own a model gets a thorough search, even if the job's others leave it no weight.
  Analysis searched = analysis;
  const Index first_model = candidates[rows.front()].model,
              last_model = candidates[rows.back()].model;
  searched.models = {analysis.models.begin() + first_model,
                     analysis.models.begin() + last_model + 1};
  const Index first_row =
      std::ranges::find(candidates, first_model, &Candidate::model) - candidates.begin();

  const runner::Ranks& alone = runner::Ranks::alone();
  Averager averager(searched, observations, no_grid);
  const FitTable fits = averager.average(alone).fits;
  const Criterion leading = leading_criterion(analysis, observations);
  FittedTruth fitted;
  fitted.candidate =
      std::ranges::min(rows, {}, [&](Index row) { return fits.score(row - first_row, leading); });
  const Index best = fitted.candidate - first_row;
  const Candidate& candidate = candidates[fitted.candidate];
  const FitModel& chosen = analysis.models[candidate.model];
  fitted.label = chosen.name_of(candidate.variant) + " " +
                 chosen.describe_range(chosen.bounds_of(candidate.range));
  if (fits.failure(best) != Failure::none) {
    throw InputError::at(chosen.place, "no fit succeeded that could be the truth; for {}, {}",
                         fitted.label, describe(fits.failure(best)));
  }

  for (const std::vector<Index>& group : points_in_use(analysis, data.points())) {
    fitted.in_use.insert(fitted.in_use.end(), group.begin(), group.end());
  }
  observations.require_values(fitted.in_use);
  Truth truth;
  averager.revisit(
      alone, {best}, fitted.in_use.size(),
      [&](const Minimum& minimum, std::span<double> record) {
        write_true_values(minimum, observations, fitted.in_use, record);
        truth.inputs = minimum.fit.parameters().tail(minimum.model.inputs);
      },
      [&](Index /*row*/, std::span<const double> record) {
        fitted.values = Vector::Map(record.data(), std::ssize(record));
      });
  take_noise(data, fitted);

  truth.points = data.points();
  for (Index i = 0; i < std::ssize(analysis.observables); ++i) {
    truth.observables.push_back(fits.mean(best, i));
  }
  truth.ensembles = ensembles_like(data);
  for (std::size_t i = 0; i < truth.ensembles.size(); ++i) {
    const Ensemble& observed = observations.ensembles[i];
    if (!observed.is_autocorrelated) continue;
    truth.ensembles[i].autocorrelation = TimeCorrelation::like(*observed.autocorrelation);
  }
  truth.fitted = std::move(fitted);
  return truth;
}

}  // namespace abic::average
