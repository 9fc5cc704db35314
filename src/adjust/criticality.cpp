#include "abic/adjust/criticality.h"

#include <algorithm>
#include <boost/math/special_functions/erf.hpp>
#include <numbers>

#include "abic/core/error.h"
#include "abic/core/text.h"
#include "abic/nuclear/responses.h"

namespace abic::adjust {
namespace {

using covariance::Responses;

constexpr double PCM = 1e5;
const std::string K_EFF = "k-eff";

double calculated_value(const Responses& responses, Index target) {
  return responses.target_calculated ? (*responses.target_calculated)[target] : std::nan("");
}

// Without stated kinds, these are the targets whose values a k-eff could have.
std::vector<Index> k_eff_targets(const Responses& responses) {
  std::vector<Index> targets;
  for (Index j = 0; j < responses.targets(); ++j) {
    const double value = calculated_value(responses, j);
    const std::string kind = responses.target_kinds.empty()
                                 ? nuclear::kind_of_response("", std::isnan(value) ? 1 : value)
                                 : lower_case(responses.target_kinds[j]);
    if (kind == K_EFF) targets.push_back(j);
  }
  return targets;
}

// Only a model with nothing fitted has a normal prediction. Any other has heavier tails, and gets
// the one-sided bound of Vysochanskij and Petunin, which holds for every distribution with one
// peak.
double coverage_factor(const AdjustmentRow& row, double confidence) {
  const double risk = 1 - confidence;
  const bool is_model = !std::isnan(row.weight);
  if (is_model && row.theta.size() == 0) {
    return std::numbers::sqrt2 * boost::math::erfc_inv(2 * risk);
  }
  return std::sqrt(std::max(4 / (9 * risk), 4 / (3 * risk + 1)) - 1);
}

// Least squares for y = a + b x, where all three vectors are whitened, and `ones` was all 1.
void fit_line(const Vector& ones, const Vector& x, const Vector& y, Trend& trend) {
  // Values of c_k that differ by less than this differ by their rounding.
  constexpr double LEAST_SPREAD = 1e-9;
  const double weight = ones.squaredNorm();
  const double mean_x = ones.dot(x) / weight, mean_y = ones.dot(y) / weight;
  const Vector centred = x - mean_x * ones;
  const double spread = centred.squaredNorm();
  if (!(std::sqrt(spread / weight) > LEAST_SPREAD)) return;
  trend.slope = centred.dot(y) / spread;
  trend.value = mean_y - trend.slope * mean_x;
  trend.chi2 = (y - mean_y * ones - trend.slope * centred).squaredNorm();
  const double widening = std::max(1.0, trend.chi2 / static_cast<double>(y.size() - 2));
  trend.sd = std::sqrt(widening * (1 / weight + mean_x * mean_x / spread));
  trend.slope_sd = std::sqrt(widening / spread);
  trend.covariance = -widening * mean_x / spread;
}

std::vector<Trend> trends_of(const Responses& responses, const std::vector<Index>& used,
                             const Matrix& similarity_ck, const std::vector<Index>& targets) {
  constexpr Index FEWEST_EXPERIMENTS = 3;
  const Index count = std::ssize(used), t = std::ssize(targets);
  std::vector<Trend> trends(t, {.experiments = count});
  const Matrix ck = similarity_ck(used, targets);
  for (Index j = 0; j < t && count > 0; ++j) trends[j].largest_ck = ck.col(j).maxCoeff();
  if (count < FEWEST_EXPERIMENTS) return trends;

  // C/E is 1 / (1 + d), so its errors are those of d over (1 + d)².
  const Vector e_over_c = Vector(responses.residual.value()(used)).array() + 1;
  Matrix columns(count, t + 2);
  columns.leftCols(t) = ck.array().isNaN().select(0, ck.array() - 1);
  columns.col(t).setOnes();
  columns.col(t + 1) = e_over_c.cwiseInverse();
  Matrix whitened = e_over_c.cwiseAbs2().asDiagonal() * columns;
  const BlockDiagonal errors =
      (responses.experiment_covariance + covariance::named_matrix(responses, "Vm")).among(used);
  for (const auto& [rows, values] : errors.blocks()) {
    const std::optional<Cholesky> factor = Cholesky::of(values);
    if (!factor) return trends;
    whitened(rows, Eigen::indexing::all) = factor->whiten(whitened(rows, Eigen::indexing::all));
  }
  for (Index j = 0; j < t; ++j) {
    fit_line(whitened.col(t), whitened.col(j), whitened.col(t + 1), trends[j]);
  }
  return trends;
}

}  // namespace

void validate(const LimitSpec& limit, const Origin& origin, const Responses& responses) {
  // A larger margin is surely meant in percent.
  constexpr double LARGEST_MARGIN = 0.5;
  if (!(limit.margin >= 0 && limit.margin <= LARGEST_MARGIN)) {
    throw InputError::at(origin.of("margin"),
                         "\"margin\" is in units of k-eff, such as 0.05, and must be from 0 to {}",
                         LARGEST_MARGIN);
  }
  if (!(limit.confidence >= 0.5 && limit.confidence < 1)) {
    throw InputError::at(origin.of("confidence"),
                         "\"confidence\" must be at least 0.5 and below 1, such as 0.95");
  }
  if (k_eff_targets(responses).empty()) {
    throw InputError::at(origin.of("margin"),
                         "\"margin\" asks for a subcritical limit, but no target is a k-eff");
  }
}

std::vector<Index> trend_experiments(const Responses& responses, std::vector<Index> used,
                                     const Matrix& similarity_ck) {
  const std::vector<std::string>& kinds = responses.experiment_kinds;
  std::erase_if(used, [&](Index i) {
    return (!kinds.empty() && lower_case(kinds[i]) != K_EFF) ||
           responses.residual.value()[i] <= -1 || similarity_ck.row(i).array().isNaN().all();
  });
  return used;
}

std::vector<Criticality> criticality_of(const Responses& responses, const Adjustment& adjustment,
                                        const Matrix& similarity_ck,
                                        const std::optional<LimitSpec>& limit) {
  const std::vector<Index> targets = k_eff_targets(responses);
  if (adjustment.space.used.empty()) return {};
  if (targets.empty() || (responses.target_kinds.empty() && !limit)) return {};
  const std::vector<Trend> trends =
      trends_of(responses, trend_experiments(responses, adjustment.space.used, similarity_ck),
                similarity_ck, targets);
  const AdjustmentRow& row = adjustment.rows[adjustment.adopted];
  std::vector<Criticality> all;
  for (std::size_t k = 0; k < targets.size(); ++k) {
    const Index j = targets[k];
    const double bias = -row.predicted_shift[j], sd = row.predicted_sd[j];
    Criticality& one =
        all.emplace_back(Criticality{responses.target_names[j], PCM * bias, PCM * sd, trends[k]});
    one.calculated = calculated_value(responses, j);
    if (!limit) continue;
    one.confidence = limit->confidence;
    one.margin = limit->margin;
    one.p_value = row.p_value;
    one.coverage_factor = coverage_factor(row, limit->confidence);
    one.limit = 1 + std::min(bias, 0.0) - one.coverage_factor * sd - limit->margin;
    one.headroom_pcm = PCM * (one.limit - one.calculated);
  }
  return all;
}

std::vector<std::string> notes_on(const std::vector<Criticality>& targets) {
  // Below this c_k an experiment is customarily not even marginally similar.
  constexpr double MARGINAL_CK = 0.8;
  constexpr double POOR_FIT = 0.01;
  constexpr std::size_t NAMED = 5;
  if (targets.empty() || std::isnan(targets.front().margin)) return {};
  std::vector<std::string> unpredicted, unlike, notes;
  for (const Criticality& one : targets) {
    if (std::isnan(one.limit)) {
      unpredicted.push_back(one.target);
    } else if (!(one.trend.largest_ck >= MARGINAL_CK)) {
      unlike.push_back(one.target);
    }
  }
  if (!unpredicted.empty()) {
    notes.push_back(
        fmt::format("there is no limit for {}, for want of a prediction under the adopted row",
                    some_of(unpredicted, NAMED, "\"")));
  }
  if (!unlike.empty()) {
    notes.push_back(fmt::format(
        "no k-eff experiment in use has a c_k of {} to {}, so the limit rests on the covariances "
        "and not on similar experiments",
        MARGINAL_CK, some_of(unlike, NAMED, "\"")));
  }
  if (const double p_value = targets.front().p_value; p_value < POOR_FIT) {
    notes.push_back(fmt::format(
        "the limit rests on a model that does not describe the residuals (p = {:.2g})", p_value));
  }
  return notes;
}

}  // namespace abic::adjust
