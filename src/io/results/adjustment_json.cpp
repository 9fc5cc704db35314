#include <algorithm>
#include <cmath>

#include "abic/core/weights.h"
#include "abic/io/results/adjustment_file.h"
#include "abic/nuclear/data.h"

namespace abic::io {
namespace {

// The length of each ranking.
constexpr Index LISTED = 100;
const double NONE = std::nan("");

// The positions of the sizes that are above zero, from the largest down.
std::vector<Index> largest(const Vector& sizes) {
  std::vector<Index> order;
  for (Index i = 0; i < sizes.size(); ++i) {
    if (sizes[i] > 0) order.push_back(i);
  }
  const auto last = order.begin() + std::min(LISTED, std::ssize(order));
  std::partial_sort(order.begin(), last, order.end(), [&](Index a, Index b) {
    return sizes[a] > sizes[b] || (sizes[a] == sizes[b] && a < b);
  });
  return {order.begin(), last};
}

int label_at(const std::vector<std::int64_t>& label, Index parameter) {
  return label.empty() ? 0 : static_cast<int>(label[parameter]);
}

class Summary {
 public:
  explicit Summary(const AdjustmentResults& results)
      : results_(results),
        responses_(results.projection.responses),
        labels_(results.problem.labels),
        index_(results.propagation.index),
        adjustment_(results.adjustment) {}

  Json json() const {
    const adjust::VarianceShares shares = adjust::variance_shares(
        results_.problem, results_.propagation, results_.projection, adjustment_.posterior);
    Json removed = Json::array();
    for (const Index i : adjustment_.removed) removed.push_back(responses_.experiment_names[i]);
    return {{"experiment_names", responses_.experiment_names},
            {"target_names", responses_.target_names},
            {"prior_variance", json_list(results_.projection.prior_variance())},
            {"similarity", json_rows(adjust::similarity_ck(results_.projection))},
            {"similarity_e", json_rows(adjust::similarity_e(results_.problem))},
            {"degrees_of_freedom", adjustment_.used.size()},
            {"rows", rows()},
            {"adopted", adjustment_.rows[adjustment_.adopted].name},
            {"targets", targets()},
            {"experiments", experiments()},
            {"filtered", removed},
            {"uncertainty_by_nuclide", by_nuclide(shares)},
            {"uncertainty_by_reaction",
             ranked(shares, [&](Index a) { return reaction_record(index_.first_parameter[a]); })},
            {"uncertainty_by_pair", by_pair()},
            {"largest_shifts", largest_shifts()}};
  }

 private:
  nuclear::Reaction reaction_at(Index parameter) const {
    return {{label_at(labels_.zaid, parameter), label_at(labels_.isomer, parameter)},
            label_at(labels_.mt, parameter)};
  }

  std::string name_at(Index parameter) const {
    const nuclear::Reaction reaction = reaction_at(parameter);
    if (!index_.has_labels) {
      return labels_.names.empty() ? fmt::format("parameter {}", parameter + 1)
                                   : labels_.names[parameter];
    }
    if (labels_.zaid.empty()) return fmt::format("MT {}", reaction.mt);
    return labels_.mt.empty() ? nuclear::nuclide_name(reaction.nuclide)
                              : nuclear::reaction_name(reaction);
  }

  Json reaction_record(Index parameter) const {
    const auto [nuclide, mt] = reaction_at(parameter);
    return {{"name", name_at(parameter)},
            {"zaid", nuclide.zaid},
            {"isomer", nuclide.isomer},
            {"mt", mt}};
  }

  Json rows() const {
    Json rows = Json::array();
    const auto freedom = static_cast<double>(adjustment_.used.size());
    for (const adjust::AdjustmentRow& row : adjustment_.rows) {
      rows.push_back({{"name", row.name},
                      {"q", row.theta.size()},
                      {"theta", json_list(row.theta)},
                      {"theta_labels", row.theta_labels},
                      {"abic", row.abic},
                      {"weight", row.weight},
                      {"chi2", row.chi2},
                      {"p_value", std::isfinite(row.chi2) ? chi2_p_value(row.chi2, freedom) : NONE},
                      {"shift", json_list(row.shift)},
                      {"variance", json_list(row.variance)},
                      {"sd", json_list(row.variance.cwiseMax(0).cwiseSqrt())},
                      {"mixture", json_list(row.mixture)},
                      {"converged", row.has_converged}});
    }
    return rows;
  }

  Json targets() const {
    const adjust::AdjustmentRow& row = adjustment_.rows[adjustment_.adopted];
    const Vector prior_variance = results_.projection.prior_variance();
    Json targets = Json::array();
    for (Index j = 0; j < responses_.targets(); ++j) {
      const double calculated =
          responses_.target_calculated ? (*responses_.target_calculated)[j] : NONE;
      const double sd = std::sqrt(std::max(row.variance[j], 0.0));
      targets.push_back({{"name", responses_.target_names[j]},
                         {"shift", row.shift[j]},
                         {"prior_sd", std::sqrt(prior_variance[j])},
                         {"sd", sd},
                         {"calculated", calculated},
                         {"adjusted", calculated * (1 + row.shift[j])},
                         {"adjusted_sd", std::abs(calculated) * sd}});
    }
    return targets;
  }

  Json experiments() const {
    const Index r = responses_.experiments();
    const adjust::Posterior& posterior = adjustment_.posterior;
    const adjust::Consistency& consistency = adjustment_.consistency;
    const auto data = results_.projection.joint.topLeftCorner(r, r);
    const Vector& residual = *responses_.residual;
    const Vector after = residual - posterior.shifts(data);
    const Vector data_after = data.diagonal() - posterior.variance_reductions(data);
    std::vector<const char*> status(r, "excluded");
    for (const Index i : adjustment_.used) status[i] = "used";
    for (const Index i : adjustment_.removed) status[i] = "filtered";

    Json experiments = Json::array();
    for (Index i = 0; i < r; ++i) {
      const double own = responses_.experiment_covariance(i, i);
      const double stated =
          responses_.method_covariance ? (*responses_.method_covariance)(i, i) : 0;
      const double fitted = posterior.method_variance[i];
      experiments.push_back(
          {{"name", responses_.experiment_names[i]},
           {"group", responses_.experiment_groups.empty() ? "" : responses_.experiment_groups[i]},
           {"status", status[i]},
           {"residual", residual[i]},
           {"residual_sd", std::sqrt(data(i, i) + own + stated)},
           {"residual_after", after[i]},
           {"residual_after_sd",
            std::sqrt(data_after[i] + own + (std::isnan(fitted) ? stated : fitted))},
           {"experiment_sd", std::sqrt(own)},
           {"method_sd", std::sqrt(stated)},
           {"method_sd_after", std::sqrt(fitted)},
           {"data_sd", std::sqrt(data(i, i))},
           {"data_sd_after", std::sqrt(data_after[i])},
           {"individual_chi2", consistency.individual_chi2[i]},
           {"diagonal_chi2", consistency.diagonal_chi2[i]},
           {"delta_chi2", consistency.delta_chi2[i]},
           {"chi2_share", consistency.chi2_share[i]},
           {"left_out_prediction", consistency.left_out.prediction[i]},
           {"left_out_sd", std::sqrt(consistency.left_out.variance[i])},
           {"left_out_prediction_after", posterior.left_out.prediction[i]},
           {"left_out_sd_after", std::sqrt(posterior.left_out.variance[i])}});
    }
    return experiments;
  }

  // For each target the largest shares, and a last record for any others, so that they add up.
  Json ranked(const adjust::VarianceShares& shares,
              const std::function<Json(Index)>& describe) const {
    Json records = Json::array();
    for (Index target = 0; target < responses_.targets(); ++target) {
      const auto add = [&](const Json& description, double prior, double posterior) {
        Json& record = records.emplace_back(Json{{"target", responses_.target_names[target]}});
        record.update(description);
        record["prior_variance"] = prior;
        record["variance"] = posterior;
      };
      Vector prior = shares.prior.row(target), posterior = shares.posterior.row(target);
      for (const Index a : largest(prior.cwiseAbs().cwiseMax(posterior.cwiseAbs()))) {
        add(describe(a), std::exchange(prior[a], 0), std::exchange(posterior[a], 0));
      }
      if (prior.isZero(0) && posterior.isZero(0)) continue;
      Json others = describe(0);
      for (Json& value : others) value = value.is_string() ? Json("others") : Json(0);
      add(others, prior.sum(), posterior.sum());
    }
    return records;
  }

  Json by_nuclide(const adjust::VarianceShares& shares) const {
    if (labels_.zaid.empty()) return Json::array();
    std::map<nuclear::Nuclide, std::vector<Index>> members;
    for (Index a = 0; a < index_.reactions(); ++a) {
      members[reaction_at(index_.first_parameter[a]).nuclide].push_back(a);
    }
    adjust::VarianceShares sums{Matrix::Zero(responses_.targets(), std::ssize(members)), {}};
    sums.posterior = sums.prior;
    std::vector<nuclear::Nuclide> nuclides;
    for (const auto& [nuclide, reactions] : members) {
      for (const Index a : reactions) {
        sums.prior.col(std::ssize(nuclides)) += shares.prior.col(a);
        sums.posterior.col(std::ssize(nuclides)) += shares.posterior.col(a);
      }
      nuclides.push_back(nuclide);
    }
    return ranked(sums, [&](Index i) {
      return Json{{"name", nuclear::nuclide_name(nuclides[i])},
                  {"zaid", nuclides[i].zaid},
                  {"isomer", nuclides[i].isomer}};
    });
  }

  Json by_pair() const {
    const auto& variances = results_.propagation.pair_variances;
    std::vector<std::pair<Index, Index>> pairs;
    Matrix values(responses_.targets(), std::ssize(variances));
    for (const auto& [pair, variance] : variances) {
      values.col(std::ssize(pairs)) = variance;
      pairs.emplace_back(index_.first_parameter[pair.first], index_.first_parameter[pair.second]);
    }
    Json records = Json::array();
    for (Index target = 0; target < values.rows(); ++target) {
      for (const Index i : largest(values.row(target).cwiseAbs())) {
        const double variance = values(target, i);
        records.push_back({{"target", responses_.target_names[target]},
                           {"first", name_at(pairs[i].first)},
                           {"second", name_at(pairs[i].second)},
                           {"prior_variance", variance},
                           {"signed_sd", std::copysign(std::sqrt(std::abs(variance)), variance)}});
      }
    }
    return records;
  }

  Json largest_shifts() const {
    const auto h = results_.propagation.product.topRows(responses_.experiments());
    const Vector& variance = results_.propagation.parameter_variance;
    const Vector shift = adjustment_.posterior.shifts(h);
    const Vector sigmas =
        (variance.array() > 0).select(shift.cwiseQuotient(variance.cwiseSqrt()), 0);
    const std::vector<Index> listed = largest(sigmas.cwiseAbs());
    const Vector reductions =
        adjustment_.posterior.variance_reductions(h(Eigen::indexing::all, listed));
    Json records = Json::array();
    for (const Index j : listed) {
      const int group = label_at(labels_.group, j);
      const bool has_energies = group > 0 && labels_.group_boundaries.size() > 0;
      Json record = reaction_record(j);
      record.update({{"group", group},
                     {"low_energy", has_energies ? labels_.group_boundaries[group - 1] : NONE},
                     {"high_energy", has_energies ? labels_.group_boundaries[group] : NONE},
                     {"index", j},
                     {"shift", shift[j]},
                     {"shift_in_sigmas", sigmas[j]},
                     {"prior_sd", std::sqrt(variance[j])},
                     {"sd", std::sqrt(variance[j] - reductions[std::ssize(records)])}});
      records.push_back(std::move(record));
    }
    return records;
  }

  const AdjustmentResults& results_;
  const covariance::Responses& responses_;
  const covariance::ParameterLabels& labels_;
  const adjust::ReactionIndex& index_;
  const adjust::Adjustment& adjustment_;
};

}  // namespace

Json adjustment_json(const AdjustmentResults& results) {
  return Summary(results).json();
}

}  // namespace abic::io
