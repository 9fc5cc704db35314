#include "abic/io/store/first_result.h"

#include <fmt/format.h>

#include <algorithm>

#include "abic/core/limits.h"
#include "abic/io/store/results_file.h"

namespace abic::io {
namespace {

using Source = std::shared_ptr<const JobValue::Source>;

// A part of a document as Python would hand it over, so that one reader serves both.
JobValue value_of(const View& view, const Source& source) {
  const Node& node = view.node();
  if (view.is_list() && node.type == Node::Type::number) {
    return {std::make_shared<const NumberArray>(NumberArray{node.shape, node.numbers}), source};
  }
  if (view.is_list()) {
    JobValue::List items;
    for (const View& item : view.items()) items.push_back(value_of(item, source));
    return {std::move(items), source};
  }
  if (node.type == Node::Type::text) return {view.text(), source};
  if (node.type != Node::Type::record) return {view.number(), source};
  JobValue::Table members;
  for (const std::string& key : view.keys()) members.emplace_back(key, value_of(view[key], source));
  return {std::move(members), source};
}

JobValue read_file(const std::filesystem::path& path) {
  const StoredResults stored = read_results(path);
  if (stored.command != "average") {
    throw InputError::at(path.string(), "holds the results of {}, not of average", stored.command);
  }
  const Source source = std::make_shared<const JobValue::Source>(JobValue::Source{path.string()});
  const View all(stored.document);
  JobValue::Table members;
  for (const char* key : {"criterion", "observables", "averages", "observable_covariance",
                          "samples", "autocorrelation", "data_checksums", "influences"}) {
    if (all.has(key)) members.emplace_back(key, value_of(all[key], source));
  }
  return {std::move(members), source};
}

Matrix matrix_of(const JobValue& value, Index rows, Index columns) {
  const std::shared_ptr<const NumberArray> array = value.array();
  if (array->shape != Shape{rows, columns}) {
    throw value.error(fmt::format("must be {}×{}", rows, columns));
  }
  return Matrix::Map(array->values.data(), rows, columns);
}

void read_influences(const JobValue& table, average::FirstResult& result) {
  const JobValue::List sources = table.items("sources"), sizes = table.items("sizes");
  if (sizes.size() != sources.size()) throw table.error("must have a size for each source");
  std::vector<Index> starts = {0};
  for (const JobValue& size : sizes) starts.push_back(starts.back() + size.integer(1, INT32_MAX));
  const Matrix values = matrix_of(table.at("values"), result.means.size(), starts.back());
  if (!values.allFinite()) throw table.error("must have finite values");
  for (std::size_t i = 0; i < sources.size(); ++i) {
    result.influences.push_back(
        {sources[i].text(), values.middleCols(starts[i], starts[i + 1] - starts[i])});
    // The results of a bootstrap state no samples.
    const average::Influence& added = result.influences.back();
    if (added.is_of_samples()) result.samples = std::max(result.samples, added.values.cols());
  }
}

}  // namespace

average::FirstResult read_first_result(const JobValue& value) {
  if (!value.is_text() && !(value.is_table() && value.find("averages"))) {
    throw value.error("must be the results of an average, or the name of their file");
  }
  const JobValue keys = value.is_text() ? read_file(value.path()) : value;
  average::FirstResult result;
  result.name = value.is_text() ? value.text() : value.place();
  if (!keys.find("observable_covariance")) {
    throw InputError::at(keys.place(), "has no \"observable_covariance\"; run its job again");
  }
  const JobValue leading = keys.at("averages").at(keys.at("criterion").name());
  // Observables may differ in their letter case alone.
  const JobValue::Table averages = leading.entries();
  const JobValue::List names = keys.at("observables").items();
  result.means.resize(std::ssize(names));
  for (Index i = 0; i < result.means.size(); ++i) {
    const std::string& name = result.observables.emplace_back(names[i].name());
    const auto found = std::ranges::find(averages, name, &JobValue::Table::value_type::first);
    if (found == averages.end()) throw leading.error(fmt::format("lacks \"{}\"", name));
    result.means[i] = found->second.at("mean").number();
  }
  const Index count = result.means.size();
  result.covariance = matrix_of(keys.at("observable_covariance"), count, count);
  if (const auto samples = keys.find("samples")) {
    result.samples = samples->integer(0, limits::SAMPLES);
  }
  if (const auto chain = keys.find("autocorrelation")) {
    result.covariance_factor = chain->at("factor").positive_number();
  }
  for (const JobValue& sum : keys.items("data_checksums")) result.checksums.push_back(sum.text());
  if (const auto influences = keys.find("influences")) read_influences(*influences, result);
  return result;
}

}  // namespace abic::io
