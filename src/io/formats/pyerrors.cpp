// pyerrors' JSON. Each structure in `obsdata` has a `layout`, a flat list of central values, and
// for each replica of each ensemble a row for each configuration: its number, and its deviations.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <memory>
#include <nlohmann/json.hpp>
#include <sstream>

#include "abic/core/interruption.h"
#include "abic/core/memory.h"
#include "abic/core/text.h"
#include "abic/io/formats/sample_arrays.h"

namespace abic::io {
namespace {

using Json = nlohmann::json;

// The keys of a dict are followed so deep.
constexpr int DEEPEST_KEY = 8;

// Python writes NaN and Infinity, which JSON lacks, as for the empty slices of a Corr.
std::string with_nulls(std::string_view text) {
  std::string result;
  result.reserve(text.size());
  bool is_quoted = false;
  while (!text.empty()) {
    std::size_t length = 0;
    for (const std::string_view word : {"NaN", "Infinity", "-Infinity"}) {
      if (!is_quoted && text.starts_with(word)) length = word.size();
    }
    const std::size_t step = length > 0 ? length : text.starts_with('\\') ? 2 : 1;
    result += length > 0 ? "null" : text.substr(0, step);
    is_quoted ^= text.starts_with('"');
    text.remove_prefix(std::min(step, text.size()));
  }
  return result;
}

double number_of(const Json& value) {
  return value.is_null() ? NAN : value.get<double>();
}

// As "24, 2, 2". A Corr of single numbers has a last axis of one, which is dropped.
Shape layout_of(const Json& structure) {
  Shape layout;
  double size = 1;
  std::istringstream fields(structure.value("layout", "1"));
  for (std::string field; std::getline(fields, field, ',');) {
    const double length = parse_number(trimmed(field)).value_or(0);
    size *= length >= 1 && length == std::round(length) ? length : NAN;
    layout.push_back(std::llround(length));
  }
  if (layout.empty() || size != static_cast<double>(structure.at("value").size())) {
    throw InputError("has a layout that does not fit its {} values", structure.at("value").size());
  }
  while (layout.size() > 1 && layout.back() == 1) layout.pop_back();
  return layout;
}

// Adds a structure's samples to `samples`, as further columns. False, and nothing is changed, if
// the array already has other configurations.
bool add_samples(const Json& structure, SampleArray& array, Matrix& samples) {
  if (structure.contains("cdata") || !structure.contains("data") || structure["data"].size() != 1) {
    throw InputError(
        "depends on external covariances or on several ensembles, so it has no samples of its "
        "own; give its means and their covariance as points");
  }
  const Json &ensemble = structure["data"].at(0), &values = structure.at("value");
  SampleArray own = {.name = array.name, .place = array.place, .shape = array.shape};
  own.ensemble = ensemble.at("id").get<std::string>();
  std::vector<double> numbers;
  for (const Json& replica : ensemble.at("replica")) {
    own.replicas.push_back(std::ssize(replica.at("deltas")));
    for (const Json& row : replica.at("deltas")) {
      throw_if_stopped();
      own.configurations.push_back(row.at(0).get<Index>());
      if (row.size() != values.size() + 1) {
        throw InputError("has {} values, but {} deviations for the configuration {}", values.size(),
                         row.size() - 1, own.configurations.back());
      }
      for (std::size_t i = 0; i < values.size(); ++i) {
        numbers.push_back(number_of(values.at(i)) + number_of(row[i + 1]));
      }
    }
  }
  if (samples.size() > 0 && (own.ensemble != array.ensemble || own.replicas != array.replicas ||
                             own.configurations != array.configurations)) {
    return false;
  }
  array = std::move(own);
  const Index rows = std::ssize(array.configurations), columns = std::ssize(values);
  samples.conservativeResize(rows, samples.cols() + columns);
  samples.rightCols(columns) = Matrix::Map(numbers.data(), rows, columns);
  return true;
}

void hold(Matrix samples, const Shape& layout, SampleArray& array) {
  array.shape = layout;
  array.shape.insert(array.shape.begin(), samples.rows());
  array.read = [held = std::make_shared<const Matrix>(std::move(samples)), shape = array.shape](
                   const Slab& slab, ComplexPart /*part*/, double* values) {
    const auto at = [&](Index offset) { return held->data()[offset]; };
    gather(slab, row_major_strides(shape), at, values);
  };
}

// A structure that cannot serve is refused only if a model asks for it.
SampleArray array_of(const Json& structure, const std::string& name, const std::string& place) {
  SampleArray array = {name, place, {1, 1}};
  try {
    const Shape layout = layout_of(structure);
    Matrix samples;
    add_samples(structure, array, samples);
    hold(std::move(samples), layout, array);
  } catch (const InputError& error) {
    array.read = [refusal = error.within(place)](const Slab&, ComplexPart, double*) {
      throw refusal;
    };
  }
  return array;
}

// dump_to_json() writes a list of Obs as so many structures. On the same configurations, they are
// the points of one series.
std::optional<SampleArray> joined_obs(const Json& structures, SampleArray array) {
  Matrix samples;
  for (const Json& structure : structures) {
    const bool is_obs = structure.value("type", "") == "Obs" && !structure.contains("cdata") &&
                        structure.contains("data") && structure["data"].size() == 1;
    if (!is_obs || !add_samples(structure, array, samples)) return std::nullopt;
  }
  const Shape layout = {samples.cols()};
  hold(std::move(samples), layout, array);
  return array;
}

// A dumped dict has DICTOBS0, DICTOBS1 and so on in place of its structures.
void find_keys(const Json& dict, const std::string& path, int depth,
               std::map<std::string, std::string>& keys) {
  if (dict.is_string()) keys.emplace(dict.get<std::string>(), path);
  if (!dict.is_structured() || depth == DEEPEST_KEY) return;
  for (const auto& item : dict.items()) {
    find_keys(item.value(), path.empty() ? item.key() : path + "." + item.key(), depth + 1, keys);
  }
}

// A Corr's own tag follows those of its Obs. It is empty if there is none.
std::string tag_of(const Json& structure) {
  const std::string type = structure.value("type", "");
  if (!structure.contains("tag") || (type != "Corr" && type != "Obs")) return "";
  const Json& tags = structure["tag"].is_object() ? structure["tag"].at("tag") : structure["tag"];
  const bool has_tag = !tags.empty() && tags.back().is_string() && tags.back() != "None";
  return has_tag ? tags.back().get<std::string>() : "";
}

std::vector<SampleArray> arrays_in(const Json& file, const std::string& name,
                                   const std::string& place) {
  const Json& structures = file.at("obsdata");
  std::map<std::string, std::string> keys;
  if (file.contains("description") && file["description"].contains("OBSDICT")) {
    find_keys(file["description"]["OBSDICT"], "", 0, keys);
  } else if (structures.size() == 1) {
    return {array_of(structures.at(0), name, place)};
  } else if (const auto joined = joined_obs(structures, {name, place, {}})) {
    return {*joined};
  }
  std::vector<SampleArray> arrays;
  for (std::size_t i = 0; i < structures.size(); ++i) {
    const auto key = keys.find(fmt::format("DICTOBS{}", i));
    std::string own = key != keys.end() ? key->second : tag_of(structures.at(i));
    if (own.empty() || std::ranges::count(arrays, own, &SampleArray::name) > 0) {
      own = fmt::format("{}_{}", name, i);
    }
    arrays.push_back(array_of(structures.at(i), own, fmt::format("{}: {}", place, own)));
  }
  return arrays;
}

}  // namespace

bool is_pyerrors_json(std::string_view text) {
  return trimmed(text).starts_with('{') && text.find("\"obsdata\"") != std::string_view::npos;
}

std::vector<SampleArray> pyerrors_arrays(const std::string& text, const std::string& name,
                                         const std::string& place) {
  // A copy of the text, and the numbers as a tree and as samples.
  require_memory(4 * static_cast<double>(text.size()), "reading " + place);
  try {
    return with_place(place, [&] { return arrays_in(Json::parse(with_nulls(text)), name, place); });
  } catch (const Json::exception& error) {
    throw InputError::at(place, "is not in pyerrors' format: {:.200}", error.what());
  }
}

}  // namespace abic::io
