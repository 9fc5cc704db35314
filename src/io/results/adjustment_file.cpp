#include "abic/io/results/adjustment_file.h"

#include <cmath>

#include "abic/io/base/table.h"
#include "abic/io/store/problem_file.h"

namespace abic::io {
namespace {

// Each record has the same keys.
std::string csv_of(const Json& records) {
  TableWriter table;
  if (records.empty()) return "";
  for (const auto& member : records.front().items()) table.add_text(member.key());
  table.end_row();
  for (const Json& record : records) {
    for (const Json& cell : record) {
      cell.is_string() ? table.add_text(cell.get<std::string>())
                       : table.add_number(cell.is_null() ? std::nan("") : cell.get<double>());
    }
    table.end_row();
  }
  return table.text();
}

std::string parameter_csv(const covariance::ParameterLabels& labels,
                          const adjust::AdjustedParameters& parameters) {
  std::vector<std::pair<const char*, const std::vector<std::int64_t>*>> columns = {
      {"zaid", &labels.zaid},
      {"isomer", &labels.isomer},
      {"mt", &labels.mt},
      {"group", &labels.group}};
  std::erase_if(columns, [](const auto& column) { return column.second->empty(); });
  TableWriter table;
  table.add_text("index");
  if (!labels.names.empty()) table.add_text("name");
  for (const auto& [name, values] : columns) table.add_text(name);
  for (const char* name : {"shift", "prior_sd", "sd"}) table.add_text(name);
  table.end_row();
  for (Index j = 0; j < parameters.shift.size(); ++j) {
    table.add_number(static_cast<double>(j));
    if (!labels.names.empty()) table.add_text(labels.names[j]);
    for (const auto& [name, values] : columns) table.add_number(static_cast<double>((*values)[j]));
    for (const double value : {parameters.shift[j], parameters.prior_sd[j], parameters.sd[j]}) {
      table.add_number(value);
    }
    table.end_row();
  }
  return table.text();
}

}  // namespace

void write_posterior(const Hdf5Group& file, const adjust::Results& results) {
  const adjust::AdjustedParameters& parameters = results.parameters;
  write_labels(file, results.labels);
  file.write("parameters/shift", parameters.shift);
  file.write("parameters/prior_sd", parameters.prior_sd);
  file.write("parameters/sd", parameters.sd);
  file.write("parameters/shift_in_sigmas", parameters.shift_in_sigmas);
  std::vector<std::int64_t> is_negative;
  for (const double sd : parameters.sd) is_negative.push_back(std::isnan(sd) ? 1 : 0);
  file.write("parameters/has_negative_variance", is_negative);

  write_prior(file, *results.covariance.prior);
  const MatrixView h = results.covariance.cross_covariance();
  file.write("posterior/cross_covariance", {h.rows(), h.cols()}, h.data());
  file.write("posterior/kernel", results.covariance.posterior.kernel);
}

std::map<std::string, std::string> adjustment_tables(const Json& json,
                                                     const covariance::ParameterLabels& labels,
                                                     const adjust::AdjustedParameters& parameters) {
  Json flat = {{"models", Json::array()}, {"theta", Json::array()}, {"similarity", Json::array()}};
  const Json& targets = json["target_names"];
  for (const Json& row : json["rows"]) {
    for (std::size_t j = 0; j < targets.size(); ++j) {
      Json& record = flat["models"].emplace_back();
      for (const char* key : {"name", "q", "abic", "weight", "chi2", "p_value"}) {
        record[key] = row[key];
      }
      record["target"] = targets[j];
      record["shift"] = row["shift"][j];
      record["variance"] = row["variance"][j];
    }
    for (std::size_t k = 0; k < row["theta"].size(); ++k) {
      flat["theta"].push_back(
          {{"model", row["name"]}, {"term", row["theta_labels"][k]}, {"theta", row["theta"][k]}});
    }
  }
  for (std::size_t i = 0; i < json["experiment_names"].size(); ++i) {
    for (std::size_t j = 0; j < targets.size(); ++j) {
      flat["similarity"].push_back({{"experiment", json["experiment_names"][i]},
                                    {"target", targets[j]},
                                    {"c_k", json["similarity"][i][j]},
                                    {"e", json["similarity_e"][i][j]}});
    }
  }
  std::map<std::string, std::string> tables = {{"parameters", parameter_csv(labels, parameters)}};
  for (const std::string& name : ADJUSTMENT_TABLES) {
    if (!tables.contains(name)) {
      tables[name] = csv_of(flat.contains(name) ? flat[name] : json[name]);
    }
  }
  return tables;
}

}  // namespace abic::io
