#include "abic/io/results/adjustment_file.h"

namespace abic::io {
namespace {

// A list of records, which is filled a column at a time.
struct Records {
  template <class Column>
  Records& add(const char* key, const Column& column) {
    std::size_t i = 0;
    for (const auto& value : column) json[i++][key] = value;
    return *this;
  }

  Json json = Json::array();
};

Json rows_json(const std::vector<adjust::AdjustmentRow>& rows) {
  Json records = Json::array();
  for (const adjust::AdjustmentRow& row : rows) {
    records.push_back({{"name", row.name},
                       {"q", row.theta.size()},
                       {"theta", json_list(row.theta)},
                       {"theta_labels", row.theta_labels},
                       {"abic", row.abic},
                       {"weight", row.weight},
                       {"chi2", row.chi2},
                       {"p_value", row.p_value},
                       {"shift", json_list(row.shift)},
                       {"variance", json_list(row.variance)},
                       {"sd", json_list(row.sd)},
                       {"mixture", json_list(row.mixture)},
                       {"converged", row.has_converged}});
  }
  return records;
}

Json experiments_json(const adjust::ExperimentColumns& e) {
  std::vector<std::string> status;
  for (const adjust::ExperimentStatus code : e.status) {
    status.emplace_back(std::array{"used", "excluded", "filtered"}[static_cast<int>(code)]);
  }
  return Records()
      .add("name", e.name)
      .add("group", e.group)
      .add("status", status)
      .add("residual", e.residual)
      .add("residual_sd", e.residual_sd)
      .add("residual_after", e.residual_after)
      .add("residual_after_sd", e.residual_after_sd)
      .add("experiment_sd", e.experiment_sd)
      .add("method_sd", e.method_sd)
      .add("method_sd_after", e.method_sd_after)
      .add("data_sd", e.data_sd)
      .add("data_sd_after", e.data_sd_after)
      .add("individual_chi2", e.individual_chi2)
      .add("diagonal_chi2", e.diagonal_chi2)
      .add("delta_chi2", e.delta_chi2)
      .add("chi2_share", e.chi2_share)
      .add("left_out_prediction", e.left_out_prediction)
      .add("left_out_sd", e.left_out_sd)
      .add("left_out_prediction_after", e.left_out_prediction_after)
      .add("left_out_sd_after", e.left_out_sd_after)
      .json;
}

Json shares_json(const adjust::UncertaintyRanking& ranking, bool has_mt) {
  Records records;
  const adjust::ReactionColumns& source = ranking.source;
  records.add("target", ranking.target)
      .add("name", source.name)
      .add("zaid", source.zaid)
      .add("isomer", source.isomer);
  if (has_mt) records.add("mt", source.mt);
  return records.add("prior_variance", ranking.prior_variance)
      .add("variance", ranking.variance)
      .json;
}

}  // namespace

Json adjustment_json(const adjust::Results& results) {
  const adjust::TargetColumns& t = results.targets;
  const adjust::PairRanking& p = results.by_pair;
  const adjust::ShiftRanking& s = results.largest_shifts;
  return {{"experiment_names", results.experiments.name},
          {"target_names", t.name},
          {"prior_variance", json_list(t.prior_variance)},
          {"similarity", json_rows(results.similarity_ck)},
          {"similarity_e", json_rows(results.similarity_e)},
          {"degrees_of_freedom", results.degrees_of_freedom},
          {"rows", rows_json(results.rows)},
          {"adopted", results.adopted},
          {"targets", Records()
                          .add("name", t.name)
                          .add("shift", t.shift)
                          .add("prior_sd", t.prior_sd)
                          .add("sd", t.sd)
                          .add("calculated", t.calculated)
                          .add("adjusted", t.adjusted)
                          .add("adjusted_sd", t.adjusted_sd)
                          .json},
          {"experiments", experiments_json(results.experiments)},
          {"filtered", results.filtered},
          {"uncertainty_by_nuclide", shares_json(results.by_nuclide, false)},
          {"uncertainty_by_reaction", shares_json(results.by_reaction, true)},
          {"uncertainty_by_pair", Records()
                                      .add("target", p.target)
                                      .add("first", p.first)
                                      .add("second", p.second)
                                      .add("prior_variance", p.prior_variance)
                                      .add("signed_sd", p.signed_sd)
                                      .json},
          {"largest_shifts", Records()
                                 .add("name", s.reaction.name)
                                 .add("zaid", s.reaction.zaid)
                                 .add("isomer", s.reaction.isomer)
                                 .add("mt", s.reaction.mt)
                                 .add("group", s.group)
                                 .add("low_energy", s.low_energy)
                                 .add("high_energy", s.high_energy)
                                 .add("index", s.index)
                                 .add("shift", s.shift)
                                 .add("shift_in_sigmas", s.shift_in_sigmas)
                                 .add("prior_sd", s.prior_sd)
                                 .add("sd", s.sd)
                                 .json}};
}

}  // namespace abic::io
