#include "abic/io/results/adjustment_document.h"

#include <cmath>

#include "abic/io/base/document_forms.h"
#include "abic/io/base/job_words.h"
#include "abic/io/results/prior_document.h"
#include "abic/io/store/problem_file.h"

namespace abic::io {
namespace {

// A list of records, from columns that are all `count` long.
class Records {
 public:
  explicit Records(std::size_t count) : node_(Node::Type::record, {static_cast<Index>(count)}) {}

  template <class Column>
  Records& add(std::string key, const Column& column) {
    node_.members.emplace_back(std::move(key), node_of(column));
    return *this;
  }
  // For a label that a problem may lack.
  template <class Column>
  Records& add_if_filled(std::string key, const Column& column) {
    return column.empty() ? *this : add(std::move(key), column);
  }

  Node take() { return std::move(node_); }

 private:
  Node node_;
};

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

Node targets_node(const adjust::TargetColumns& targets) {
  return Records(targets.name.size())
      .add("name", targets.name)
      .add("predicted_shift", targets.predicted_shift)
      .add("predicted_sd", targets.predicted_sd)
      .add("predicted", targets.predicted)
      .add("predicted_value_sd", targets.predicted_value_sd)
      .add("shift", targets.shift)
      .add("prior_sd", targets.prior_sd)
      .add("sd", targets.sd)
      .add("calculated", targets.calculated)
      .add("adjusted", targets.adjusted)
      .add("adjusted_sd", targets.adjusted_sd)
      .add("group", targets.group)
      .add("method_sd", targets.method_sd)
      .take();
}

Node experiments_node(const adjust::Results& results) {
  const adjust::ExperimentColumns& experiments = results.experiments;
  const Vector missing = Vector::Constant(experiments.residual.size(), std::nan(""));
  // In the order of adjust::ExperimentStatus.
  const std::vector<std::string> status_names = {"used", "excluded", "filtered"};
  std::vector<std::string> status;
  for (const adjust::ExperimentStatus code : experiments.status) {
    status.push_back(status_names[static_cast<int>(code)]);
  }
  return Records(status.size())
      .add("name", experiments.name)
      .add("group", experiments.group)
      .add("status", status)
      .add("residual", experiments.residual)
      .add("residual_sd", experiments.residual_sd)
      .add("residual_after", experiments.residual_after)
      .add("residual_after_sd", experiments.residual_after_sd)
      .add("experiment_sd", experiments.experiment_sd)
      .add("method_sd", experiments.method_sd)
      .add("method_sd_after", experiments.method_sd_after)
      .add("data_sd", experiments.data_sd)
      .add("data_sd_after", experiments.data_sd_after)
      .add("individual_chi2", experiments.individual_chi2)
      .add("diagonal_chi2", experiments.diagonal_chi2)
      .add("delta_chi2", experiments.delta_chi2)
      .add("chi2_share", experiments.chi2_share)
      .add("left_out_prediction", experiments.left_out_prediction)
      .add("left_out_sd", experiments.left_out_sd)
      .add("left_out_prediction_after", experiments.left_out_prediction_after)
      .add("left_out_sd_after", experiments.left_out_sd_after)
      .add("held_out_prediction", experiments.held_out_prediction)
      .add("held_out_sd", experiments.held_out_sd)
      .add("outlier_probability", results.robust ? results.robust->outlier_probability : missing)
      .take();
}

Document robust_document(const adjust::RobustFindings& findings) {
  const auto& [row, draws, relative_error, targets, kinds, groups, doubts, outliers] = findings;
  Records of_targets(targets.name.size()), of_kinds(kinds.name.size()),
      of_groups(groups.name.size());
  const auto add_term = [](Records& records, const std::string& name, const auto& term) {
    records.add(name + "_probability", term.probability).add(name + "_sd", term.sd);
  };
  of_targets.add("name", targets.name)
      .add("stated_shift", targets.stated_shift)
      .add("stated_sd", targets.stated_sd)
      .add("shift", targets.shift)
      .add("sd", targets.sd)
      .add("added_sd", targets.added_sd)
      .add("numerical_error", targets.numerical_error)
      .add("predicted_numerical_error", targets.predicted_numerical_error);
  of_kinds.add("name", kinds.name).add("scale", kinds.scale);
  add_term(of_kinds, "scatter", kinds.scatter);
  add_term(of_kinds, "series", kinds.series);
  of_groups.add("name", groups.name).add("kind", groups.kind);
  add_term(of_groups, "scatter", groups.scatter);
  add_term(of_groups, "offset", groups.offset);
  of_groups.add("shared_error", groups.shared_error)
      .add("shared_error_sd", groups.shared_error_sd)
      .add("added_variance", groups.added_variance);
  // In the order of robust::TermKind.
  const std::vector<std::string> term_names = {"scatter", "series", "scatter", "offset", "outlier"};
  std::vector<std::string> terms;
  for (const robust::TermKind kind : doubts.term)
    terms.push_back(term_names[static_cast<int>(kind)]);
  Records of_doubts(terms.size());
  of_doubts.add("name", doubts.name)
      .add("term", terms)
      .add("prior_probability", doubts.prior_probability)
      .add("probability", doubts.posterior.probability)
      .add("sd", doubts.posterior.sd);
  return Document()
      .add("row", row)
      .add("draws", draws)
      .add("relative_numerical_error", relative_error)
      .add("targets", of_targets.take())
      .add("kinds", of_kinds.take())
      .add("groups", of_groups.take())
      .add("doubts", of_doubts.take());
}

enum class RankingOf { nuclides, reactions };

Node shares_node(const adjust::UncertaintyRanking& ranking, RankingOf sources) {
  Records records(ranking.target.size());
  records.add("target", ranking.target)
      .add("name", ranking.source.name)
      .add("zaid", ranking.source.zaid)
      .add("isomer", ranking.source.isomer);
  if (sources == RankingOf::reactions) records.add("mt", ranking.source.mt);
  return records.add("prior_variance", ranking.prior_variance)
      .add("variance", ranking.variance)
      .take();
}

Node pairs_node(const adjust::PairRanking& pairs) {
  return Records(pairs.target.size())
      .add("target", pairs.target)
      .add("first", pairs.first)
      .add("second", pairs.second)
      .add("prior_variance", pairs.prior_variance)
      .add("signed_sd", pairs.signed_sd)
      .take();
}

Node shifts_node(const adjust::ShiftRanking& shifts) {
  return Records(shifts.index.size())
      .add("name", shifts.reaction.name)
      .add("zaid", shifts.reaction.zaid)
      .add("isomer", shifts.reaction.isomer)
      .add("mt", shifts.reaction.mt)
      .add("group", shifts.group)
      .add("low_energy", shifts.low_energy)
      .add("high_energy", shifts.high_energy)
      .add("index", shifts.index)
      .add("shift", shifts.shift)
      .add("shift_in_sigmas", shifts.shift_in_sigmas)
      .add("prior_sd", shifts.prior_sd)
      .add("sd", shifts.sd)
      .take();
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

// The columns that the file and the CSV table of parameters share.
void add_parameter_columns(Records& records, const adjust::Results& results) {
  const covariance::ParameterLabels& labels = results.labels;
  records.add_if_filled("name", labels.names)
      .add_if_filled("zaid", labels.zaid)
      .add_if_filled("isomer", labels.isomer)
      .add_if_filled("mt", labels.mt)
      .add_if_filled("group", labels.group)
      .add("shift", results.parameters.shift)
      .add("prior_sd", results.parameters.prior_sd)
      .add("sd", results.parameters.sd)
      .add_if_filled("is_assumed", labels.is_assumed);
}

Node parameters_table(const adjust::Results& results) {
  const Index count = results.parameters.shift.size();
  Records records(count);
  records.add("index", positions(count));
  add_parameter_columns(records, results);
  return records.take();
}

// CSV has no lists within records, so such a table has a line for each entry of each list.
struct Line {
  Index record, entry;
};

// `length_of` gives the length of a record's list.
template <class Length>
std::vector<Line> lines_of(const View& records, const Length& length_of) {
  std::vector<Line> lines;
  for (Index record = 0; record < records.size(); ++record) {
    const Index length = length_of(records[record]);
    for (Index entry = 0; entry < length; ++entry) lines.push_back({record, entry});
  }
  return lines;
}

Node models_table(const View& document) {
  const View rows = document["rows"], targets = document["target_names"];
  const std::vector<Line> lines = lines_of(rows, [&](const View&) { return targets.size(); });
  Columns table(lines);
  table.add("name", [&](Line line) { return rows[line.record]["name"].text(); });
  for (const char* key : {"q", "abic", "weight", "chi2", "p_value"}) {
    table.add(key, [&](Line line) { return rows[line.record][key].number(); });
  }
  table.add("target", [&](Line line) { return targets[line.entry].text(); });
  for (const char* key : {"shift", "variance", "predicted_shift", "predicted_sd"}) {
    table.add(key, [&](Line line) { return rows[line.record][key][line.entry].number(); });
  }
  return std::move(table).node();
}

Node theta_table(const View& document) {
  const View rows = document["rows"];
  const std::vector<Line> lines =
      lines_of(rows, [](const View& row) { return row["theta"].size(); });
  Columns table(lines);
  const auto entry = [&](Line line, const char* key) { return rows[line.record][key][line.entry]; };
  table.add("model", [&](Line line) { return rows[line.record]["name"].text(); });
  table.add("term", [&](Line line) { return entry(line, "theta_labels").text(); });
  for (const char* key : {"theta", "theta_low", "theta_high", "size", "size_low", "size_high"}) {
    table.add(key, [&](Line line) { return entry(line, key).number(); });
  }
  table.add("meaning", [&](Line line) { return entry(line, "theta_meanings").text(); });
  table.add("interval", [&](Line line) { return rows[line.record]["interval"].text(); });
  return std::move(table).node();
}

Node similarity_table(const View& document) {
  const View experiments = document["experiment_names"], targets = document["target_names"];
  const View ck = document["similarity"], e = document["similarity_e"];
  const std::vector<Line> lines = lines_of(ck, [](const View& row) { return row.size(); });
  return Columns(lines)
      .add("experiment", [&](Line line) { return experiments[line.record].text(); })
      .add("target", [&](Line line) { return targets[line.entry].text(); })
      .add("c_k", [&](Line line) { return ck[line.record][line.entry].number(); })
      .add("e", [&](Line line) { return e[line.record][line.entry].number(); })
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
          .merge(document_of(results.prior_review))
          .add("without_covariance", missing_node(results.provenance.missing))
          .add("assumed_uncertainty", assumed_node(results.assumed))
          .add("notes", results.notes);
  if (results.robust) document.add("robust", robust_document(*results.robust));
  return document;
}

Document parameters_document(const adjust::Results& results) {
  const adjust::AdjustedParameters& parameters = results.parameters;
  const Index count = parameters.shift.size();
  Records records(count);
  add_parameter_columns(records, results);
  records.add("shift_in_sigmas", parameters.shift_in_sigmas);
  records.add("has_negative_variance",
              column_of(count, [&](Index j) { return std::isnan(parameters.sd[j]); }));
  Document document;
  document.add("parameters", records.take(), Shown::in_file);
  if (results.labels.group_boundaries.size() > 0) {
    document.add("group_boundaries", results.labels.group_boundaries, Shown::in_file);
  }
  return document;
}

Document inputs_document(const std::vector<covariance::InputFile>& inputs,
                         const adjust::Results& results) {
  return Document()
      .add("inputs", files_node(inputs), Shown::in_file)
      .add("import_inputs", files_node(results.provenance.files), Shown::in_file);
}

void write_adjustment(const Hdf5Group& file, const Document& document,
                      const adjust::Results& results, const std::string& job_text) {
  write_document(file, document);
  file.write("job", job_text);
  write_document(file, parameters_document(results));
  write_prior(file, *results.covariance.prior);
  const MatrixView h = results.covariance.cross_covariance();
  file.write("posterior/cross_covariance", {h.rows(), h.cols()}, h.data());
  const adjust::Posterior& posterior = results.covariance.posterior;
  file.write("posterior/kernel", posterior.kernel);
  file.write("posterior/whitener", posterior.whitener);
  file.write("posterior/spread", posterior.spread);
}

std::string adjustment_csv(const std::string& table, const View& document,
                           const adjust::Results& results) {
  if (table == "models") return csv_text(models_table(document));
  if (table == "theta") return csv_text(theta_table(document));
  if (table == "similarity") return csv_text(similarity_table(document));
  if (table == "parameters") return csv_text(parameters_table(results));
  return csv_text(document[table]);
}

}  // namespace abic::io
