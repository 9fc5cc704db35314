#include "abic/average/truth.h"

#include <algorithm>
#include <cmath>

#include "abic/average/averager.h"
#include "abic/average/memory_needs.h"
#include "abic/average/spec.h"

namespace abic::average {
namespace {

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
  const Window& window = minimum.window;
  const Index count = minimum.points;
  const auto kept = Eigen::VectorX<Index>::Map(window.points().data(), count);
  const Vector fit =
      minimum.estimate(minimum.model.formula, window.coordinates().leftCols(count)).means;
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
  Observations raw;
  fitted.has_samples = data.has_samples();
  if (fitted.has_samples) {
    raw.set_samples(Matrix(data.samples(fitted.in_use, Eigen::indexing::all)));
  } else {
    raw.mean = data.observations.mean(fitted.in_use);
    raw.covariance = data.observations.covariance(fitted.in_use, fitted.in_use);
    raw.covariance_samples = data.observations.covariance_samples;
  }
  fitted.data_mean = std::move(raw.mean);
  fitted.covariance = std::move(raw.covariance);
  fitted.covariance *= static_cast<double>(std::max<Index>(raw.covariance_samples, 1));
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
  const Criterion leading = data.has_samples() ? PPIC : BAIC;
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
  averager.revisit(
      alone, {best}, fitted.in_use.size(),
      [&](const Minimum& minimum, std::span<double> record) {
        write_true_values(minimum, observations, fitted.in_use, record);
      },
      [&](Index /*row*/, std::span<const double> record) {
        fitted.values = Vector::Map(record.data(), std::ssize(record));
      });
  take_noise(data, fitted);

  Truth truth;
  truth.points = data.points();
  for (Index i = 0; i < std::ssize(analysis.observables); ++i) {
    truth.observables.push_back(fits.mean(best, i));
  }
  if (observations.is_autocorrelated) {
    truth.autocorrelation = TimeCorrelation::like(*observations.autocorrelation);
  }
  truth.fitted = std::move(fitted);
  return truth;
}

}  // namespace abic::average
