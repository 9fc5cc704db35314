// What an adjustment's results file and CSV tables have beyond its JSON.

#include <algorithm>
#include <cmath>

#include "abic/io/base/document_forms.h"
#include "abic/io/results/adjustment_document.h"
#include "abic/io/results/prior_document.h"
#include "abic/io/store/problem_file.h"

namespace abic::io {
namespace {

// The columns that the file and the CSV table of parameters share.
void add_parameter_columns(Columns<Positions>& records, const adjust::Results& results) {
  const covariance::ParameterLabels& labels = results.labels;
  const auto add_label = [&](const char* key, const auto& label) {
    if (!label.empty()) records.add_column(key, label);
  };
  add_label("name", labels.names);
  add_label("zaid", labels.zaid);
  add_label("isomer", labels.isomer);
  add_label("mt", labels.mt);
  add_label("group", labels.group);
  records.add_column("shift", results.parameters.shift)
      .add_column("prior_sd", results.parameters.prior_sd)
      .add_column("sd", results.parameters.sd);
  add_label("is_assumed", labels.is_assumed);
}

Node parameters_table(const adjust::Results& results) {
  const Positions all = positions(results.parameters.shift.size());
  Columns records(all);
  records.add_column("index", all);
  add_parameter_columns(records, results);
  return std::move(records).node();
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
  // With no target, each row still has a line.
  const std::vector<Line> lines =
      lines_of(rows, [&](const View&) { return std::max<Index>(1, targets.size()); });
  Columns table(lines);
  table.add("name", [&](Line line) { return rows[line.record]["name"].text(); });
  for (const char* key : {"q", "abic", "weight", "chi2", "p_value"}) {
    table.add(key, [&](Line line) { return rows[line.record][key].number(); });
  }
  if (targets.empty()) return std::move(table).node();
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

Document parameters_document(const adjust::Results& results) {
  const adjust::AdjustedParameters& parameters = results.parameters;
  Columns records(positions(parameters.shift.size()));
  add_parameter_columns(records, results);
  records.add_column("shift_in_sigmas", parameters.shift_in_sigmas);
  records.add("has_negative_variance", [&](Index j) { return std::isnan(parameters.sd[j]); });
  Document document;
  document.add("parameters", std::move(records), Shown::in_file);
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
  file.write("posterior/kernel", posterior.kernel());
  file.write("posterior/whitener", posterior.whitener());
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
