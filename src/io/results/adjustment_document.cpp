#include "abic/io/results/adjustment_document.h"

#include <cmath>

#include "abic/core/text.h"
#include "abic/io/base/job_words.h"
#include "abic/io/results/prior_document.h"
#include "io/results/criticality_document.h"

namespace abic::io {
namespace {

Node rows_node(const std::vector<adjust::AdjustmentRow>& rows) {
  using Row = adjust::AdjustmentRow;
  const auto meanings = [](const Row& row) {
    std::vector<std::string> words;
    words.reserve(row.theta_meanings.size());
    for (const covariance::ThetaMeaning meaning : row.theta_meanings) {
      words.emplace_back(word_for(meaning, THETA_MEANING_NAMES));
    }
    return words;
  };
  const auto interval = [](const Row& row) -> std::string {
    if (row.theta.size() == 0) return "";
    return row.theta_intervals.is_profile ? "profile" : "conditional";
  };
  return Columns(rows)
      .add("name", &Row::name)
      .add("q", [](const Row& row) { return row.theta.size(); })
      .add("theta", &Row::theta)
      .add("theta_labels", &Row::theta_labels)
      .add("theta_low", [](const Row& row) { return row.theta_intervals.low; })
      .add("theta_high", [](const Row& row) { return row.theta_intervals.high; })
      .add("theta_meanings", meanings)
      .add("size", [](const Row& row) { return row.sizes_of(row.theta); })
      .add("size_low", [](const Row& row) { return row.sizes_of(row.theta_intervals.low); })
      .add("size_high", [](const Row& row) { return row.sizes_of(row.theta_intervals.high); })
      .add("interval", interval)
      .add("abic", &Row::abic)
      .add("weight", &Row::weight)
      .add("chi2", &Row::chi2)
      .add("p_value", &Row::p_value)
      .add("shift", &Row::shift)
      .add("variance", &Row::variance)
      .add("sd", &Row::sd)
      .add("predicted_shift", &Row::predicted_shift)
      .add("predicted_sd", &Row::predicted_sd)
      .add("mixture", &Row::mixture)
      .add("converged", &Row::has_converged)
      .node();
}

// The unit in which people are shown a target's values, where that is not its own.
std::string printed_unit(const adjust::TargetColumns& targets, Index target) {
  // A larger reactivity is no Δk/k, but is in pcm, cents or dollars already.
  constexpr double LARGEST_REACTIVITY = 0.5;
  const bool is_small = std::abs(targets.calculated[target]) < LARGEST_REACTIVITY;
  return lower_case(targets.kind[target]) == "reactivity" && is_small ? "pcm" : "";
}

Node targets_node(const adjust::TargetColumns& targets) {
  std::vector<std::string> units(targets.name.size());
  for (Index j = 0; j < std::ssize(units); ++j) units[j] = printed_unit(targets, j);
  return Columns(targets.name)
      .add_column("name", targets.name)
      .add_column("predicted_shift", targets.predicted_shift)
      .add_column("predicted_sd", targets.predicted_sd)
      .add_column("predicted", targets.predicted)
      .add_column("predicted_value_sd", targets.predicted_value_sd)
      .add_column("shift", targets.shift)
      .add_column("prior_sd", targets.prior_sd)
      .add_column("sd", targets.sd)
      .add_column("calculated", targets.calculated)
      .add_column("adjusted", targets.adjusted)
      .add_column("adjusted_sd", targets.adjusted_sd)
      .add_column("group", targets.group)
      .add_column("method_sd", targets.method_sd)
      .add_column("kind", targets.kind)
      .add_column("printed_in", units)
      .node();
}

Node experiments_node(const adjust::Results& results) {
  const adjust::ExperimentColumns& experiments = results.experiments;
  const Vector missing = Vector::Constant(experiments.residual.size(), std::nan(""));
  // In the order of adjust::ExperimentStatus.
  const std::vector<std::string> status_names = {"used", "excluded", "filtered", "planned"};
  std::vector<std::string> status;
  for (const adjust::ExperimentStatus code : experiments.status) {
    status.push_back(status_names[static_cast<int>(code)]);
  }
  return Columns(status)
      .add_column("name", experiments.name)
      .add_column("group", experiments.group)
      .add_column("status", status)
      .add_column("residual", experiments.residual)
      .add_column("residual_sd", experiments.residual_sd)
      .add_column("residual_after", experiments.residual_after)
      .add_column("residual_after_sd", experiments.residual_after_sd)
      .add_column("experiment_sd", experiments.experiment_sd)
      .add_column("method_sd", experiments.method_sd)
      .add_column("method_sd_after", experiments.method_sd_after)
      .add_column("data_sd", experiments.data_sd)
      .add_column("data_sd_after", experiments.data_sd_after)
      .add_column("individual_chi2", experiments.individual_chi2)
      .add_column("diagonal_chi2", experiments.diagonal_chi2)
      .add_column("delta_chi2", experiments.delta_chi2)
      .add_column("chi2_share", experiments.chi2_share)
      .add_column("left_out_prediction", experiments.left_out_prediction)
      .add_column("left_out_sd", experiments.left_out_sd)
      .add_column("left_out_prediction_after", experiments.left_out_prediction_after)
      .add_column("left_out_sd_after", experiments.left_out_sd_after)
      .add_column("held_out_prediction", experiments.held_out_prediction)
      .add_column("held_out_sd", experiments.held_out_sd)
      .add_column("c_over_e", experiments.c_over_e)
      .add_column("c_over_e_sd", experiments.c_over_e_sd)
      .add_column("c_over_e_after", experiments.c_over_e_after)
      .add_column("in_trend", experiments.in_trend)
      .add_column("outlier_probability",
                  results.robust ? results.robust->outlier_probability : missing)
      .node();
}

Document robust_document(const adjust::RobustFindings& findings) {
  const auto& [row, draws, relative_error, targets, kinds, groups, doubts, outliers] = findings;
  Columns of_targets(targets.name), of_kinds(kinds.name), of_groups(groups.name);
  const auto add_term = [](auto& records, const std::string& name, const auto& term) {
    records.add_column(name + "_probability", term.probability).add_column(name + "_sd", term.sd);
  };
  of_targets.add_column("name", targets.name)
      .add_column("stated_shift", targets.stated_shift)
      .add_column("stated_sd", targets.stated_sd)
      .add_column("shift", targets.shift)
      .add_column("sd", targets.sd)
      .add_column("added_sd", targets.added_sd)
      .add_column("numerical_error", targets.numerical_error)
      .add_column("predicted_numerical_error", targets.predicted_numerical_error);
  of_kinds.add_column("name", kinds.name).add_column("scale", kinds.scale);
  add_term(of_kinds, "scatter", kinds.scatter);
  add_term(of_kinds, "series", kinds.series);
  of_groups.add_column("name", groups.name).add_column("kind", groups.kind);
  add_term(of_groups, "scatter", groups.scatter);
  add_term(of_groups, "offset", groups.offset);
  of_groups.add_column("shared_error", groups.shared_error)
      .add_column("shared_error_sd", groups.shared_error_sd)
      .add_column("added_variance", groups.added_variance);
  // In the order of robust::TermKind.
  const std::vector<std::string> term_names = {"scatter", "series", "scatter", "offset", "outlier"};
  std::vector<std::string> terms;
  for (const robust::TermKind kind : doubts.term)
    terms.push_back(term_names[static_cast<int>(kind)]);
  Columns of_doubts(terms);
  of_doubts.add_column("name", doubts.name)
      .add_column("term", terms)
      .add_column("prior_probability", doubts.prior_probability)
      .add_column("probability", doubts.posterior.probability)
      .add_column("sd", doubts.posterior.sd);
  return Document()
      .add("row", row)
      .add("draws", draws)
      .add("relative_numerical_error", relative_error)
      .add("targets", std::move(of_targets))
      .add("kinds", std::move(of_kinds))
      .add("groups", std::move(of_groups))
      .add("doubts", std::move(of_doubts));
}

enum class RankingOf { nuclides, reactions };

Node shares_node(const adjust::UncertaintyRanking& ranking, RankingOf sources) {
  Columns records(ranking.target);
  records.add_column("target", ranking.target)
      .add_column("name", ranking.source.name)
      .add_column("zaid", ranking.source.zaid)
      .add_column("isomer", ranking.source.isomer);
  const bool has_reactions = sources == RankingOf::reactions;
  if (has_reactions) records.add_column("mt", ranking.source.mt);
  records.add_column("prior_variance", ranking.prior_variance)
      .add_column("variance", ranking.variance);
  if (has_reactions) {
    records.add_column("first_group", ranking.first_group)
        .add_column("last_group", ranking.last_group);
  }
  return std::move(records).node();
}

Node pairs_node(const adjust::PairRanking& pairs) {
  return Columns(pairs.target)
      .add_column("target", pairs.target)
      .add_column("first", pairs.first)
      .add_column("second", pairs.second)
      .add_column("prior_variance", pairs.prior_variance)
      .add_column("signed_sd", pairs.signed_sd)
      .node();
}

Node shifts_node(const adjust::ShiftRanking& shifts) {
  return Columns(shifts.index)
      .add_column("name", shifts.reaction.name)
      .add_column("zaid", shifts.reaction.zaid)
      .add_column("isomer", shifts.reaction.isomer)
      .add_column("mt", shifts.reaction.mt)
      .add_column("group", shifts.group)
      .add_column("low_energy", shifts.low_energy)
      .add_column("high_energy", shifts.high_energy)
      .add_column("index", shifts.index)
      .add_column("shift", shifts.shift)
      .add_column("shift_in_sigmas", shifts.shift_in_sigmas)
      .add_column("prior_sd", shifts.prior_sd)
      .add_column("sd", shifts.sd)
      .node();
}

Node assumed_node(const std::vector<adjust::AssumedUncertainty>& targets) {
  using Row = adjust::AssumedUncertainty;
  return Columns(targets)
      .add("target", &Row::target)
      .add("prior_variance", &Row::prior_variance)
      .add("variance", &Row::variance)
      .add("prior_share", &Row::prior_share)
      .add("share", &Row::share)
      .add("largest", &Row::largest)
      .node();
}

}  // namespace

Document document_of(const adjust::Results& results) {
  // Beyond this the targets' covariance would be nearly all of the JSON.
  constexpr Index MOST_TARGETS = 1000;
  const Shown shown =
      results.target_covariance.rows() > MOST_TARGETS ? Shown::in_file : Shown::everywhere;
  Document document =
      Document()
          .add("experiment_names", results.experiments.name)
          .add("target_names", results.targets.name)
          .add("prior_variance", results.targets.prior_variance)
          .add("similarity", results.similarity_ck)
          .add("similarity_e", results.similarity_e)
          .add("degrees_of_freedom", results.degrees_of_freedom)
          .add("rows", rows_node(results.rows))
          .add("adopted", results.adopted)
          .add("targets", targets_node(results.targets))
          .add("target_covariance", results.target_covariance, shown)
          .add("experiments", experiments_node(results))
          .add("validation", Document()
                                 .add("groups", results.validation.groups)
                                 .add("experiments", results.validation.experiments)
                                 .add("inside", results.validation.inside)
                                 .add("folds", results.validation.folds))
          .add("filtered", results.filtered)
          .add("uncertainty_by_nuclide", shares_node(results.by_nuclide, RankingOf::nuclides))
          .add("uncertainty_by_reaction", shares_node(results.by_reaction, RankingOf::reactions))
          .add("uncertainty_by_pair", pairs_node(results.by_pair))
          .add("largest_shifts", shifts_node(results.largest_shifts))
          .merge(criticality_document(results))
          .merge(document_of(results.prior_review))
          .add("without_covariance", missing_node(results.provenance.missing))
          .add("assumed_uncertainty", assumed_node(results.assumed))
          .add("notes", results.notes);
  if (results.robust) document.add("robust", robust_document(*results.robust));
  return document;
}

}  // namespace abic::io
