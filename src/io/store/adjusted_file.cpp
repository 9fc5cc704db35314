#include "abic/io/store/adjusted_file.h"

#include <algorithm>
#include <functional>

#include "abic/core/error.h"
#include "abic/core/interruption.h"
#include "abic/core/linalg.h"
#include "abic/core/memory.h"
#include "abic/io/base/output_file.h"
#include "io/store/problem_source.h"

namespace abic::io {
namespace {

namespace fs = std::filesystem;
using covariance::LibraryRecord;

const std::string TARGET_SENSITIVITY = "posterior/target_sensitivity";
const std::pair<std::string, Vector LibraryRecord::*> BY_PARAMETER[] = {
    {"library/group_values", &LibraryRecord::group_values},
    {"library/earlier_shift", &LibraryRecord::earlier_shift}};
const std::pair<std::string, std::vector<std::int64_t> LibraryRecord::*> BY_HELD_REACTION[] = {
    {"library/zaid", &LibraryRecord::zaid},
    {"library/isomer", &LibraryRecord::isomer},
    {"library/mt", &LibraryRecord::mt},
    {"library/holder", &LibraryRecord::holder}};

void require(bool is_sound, const Hdf5Group& file, const std::string& path) {
  if (is_sound) return;
  throw InputError::at(file.place(), "is damaged: /{} does not fit the rest", path);
}

Hdf5Dataset dataset_of_shape(const Hdf5Group& file, const std::string& path, const Shape& shape) {
  Hdf5Dataset dataset = file.dataset(path);
  require(dataset.shape() == shape, file, path);
  return dataset;
}

covariance::ParameterLabels read_labels(const Hdf5Group& file, Index n) {
  const auto label = [&](const std::string& name) -> std::vector<std::int64_t> {
    const std::string path = "parameters/" + name;
    if (!file.has(path)) return {};
    return dataset_of_shape(file, path, {n}).read_integers();
  };
  covariance::ParameterLabels labels{
      label("zaid"), label("isomer"), label("mt"), label("group"), {}};
  if (file.has("parameters/name")) {
    labels.names = read_utf8(dataset_of_shape(file, "parameters/name", {n}));
  }
  if (!file.has("group_boundaries")) return labels;
  const Vector& edges = labels.group_boundaries = file.dataset("group_boundaries").read_vector();
  const auto is_group = [&](Index group) { return group >= 0 && group < edges.size(); };
  require(edges.size() >= 2 && edges.allFinite() && edges[0] >= 0 &&
              std::ranges::adjacent_find(edges, std::greater_equal()) == edges.end() &&
              std::ranges::all_of(labels.group, is_group),
          file, "group_boundaries");
  return labels;
}

std::shared_ptr<const covariance::Prior> read_prior(const fs::path& path, const Hdf5Group& file,
                                                    Index n) {
  std::vector<covariance::BlockShape> blocks = prior_blocks_in(file);
  for (const auto& [name, row, column, shape] : blocks) {
    require(shape.size() == 2 && shape[0] > 0 && row >= 0 && column >= row && shape[0] <= n - row &&
                shape[1] <= n - column && (row != column || shape[0] == shape[1]),
            file, name);
  }
  return prior_in_file(path, file, std::move(blocks));
}

}  // namespace

void write_library_record(const Hdf5Group& file, const LibraryRecord& record) {
  for (const auto& [path, list] : BY_PARAMETER) {
    if ((record.*list).size() > 0) file.write(path, record.*list);
  }
  for (const auto& [path, list] : BY_HELD_REACTION) {
    if (!(record.*list).empty()) file.write(path, record.*list);
  }
}

LibraryRecord read_library_record(const Hdf5Group& file) {
  LibraryRecord record;
  for (const auto& [path, list] : BY_PARAMETER) {
    if (file.has(path)) record.*list = file.dataset(path).read_vector();
  }
  if (!file.has("library/holder")) return record;
  const Shape shape = file.dataset("library/holder").shape();
  for (const auto& [path, list] : BY_HELD_REACTION) {
    record.*list = dataset_of_shape(file, path, shape).read_integers();
  }
  return record;
}

void write_target_sensitivity(const Hdf5Group& file, const Matrix& g) {
  if (g.cols() > 0) file.write(TARGET_SENSITIVITY, g);
}

nuclear::AdjustedData read_adjusted_data(const fs::path& path) {
  const Hdf5File file = Hdf5File::open(path);
  if (command_that_wrote(file) != "adjust" || !file.has("parameters/shift")) {
    throw InputError::at(path.string(), "holds no adjustment; give the --output of abic adjust");
  }
  nuclear::AdjustedData data;
  data.place = path.string();
  data.shift = file.dataset("parameters/shift").read_vector();
  require(data.shift.allFinite(), file, "parameters/shift");
  const Index n = data.shift.size();
  data.prior_sd = dataset_of_shape(file, "parameters/prior_sd", {n}).read_vector();
  data.sd = dataset_of_shape(file, "parameters/sd", {n}).read_vector();
  data.labels = read_labels(file, n);
  data.library = read_library_record(file);
  for (const auto& [name, list] : BY_PARAMETER) {
    require((data.library.*list).size() == 0 || (data.library.*list).size() == n, file, name);
  }
  data.target_names = read_utf8(file.dataset("target_names"));
  const Index t = std::ssize(data.target_names);
  data.target_sd = dataset_of_shape(file, "targets/sd", {t}).read_vector();
  if (file.has(TARGET_SENSITIVITY)) {
    data.target_sensitivity = dataset_of_shape(file, TARGET_SENSITIVITY, {t, n}).read_matrix();
  }
  return data;
}

nuclear::PosteriorFactors read_posterior_factors(const fs::path& path, Index n,
                                                 const std::vector<Index>& chosen) {
  const Hdf5File file = Hdf5File::open(path);
  const Hdf5Dataset h = file.dataset("posterior/cross_covariance");
  require(h.shape().size() == 2 && h.shape()[1] == n, file, "posterior/cross_covariance");
  const Index r = h.shape()[0], count = std::ssize(chosen);
  require_memory(2.0 * sizeof(double) * static_cast<double>(r) * static_cast<double>(r + count),
                 "this covariance");
  nuclear::PosteriorFactors posterior{read_prior(path, file, n), Matrix(r, count), {}, {}};
  // With nothing measured, M' is M.
  if (r == 0) return posterior;
  // Neighbouring columns are read together.
  for (Index first = 0, end = 0; first < count; first = end) {
    throw_if_stopped();
    while (end < count && chosen[end] - chosen[first] == end - first) ++end;
    posterior.cross_covariance.middleCols(first, end - first) =
        h.read_block(0, chosen[first], r, end - first);
  }
  if (file.has("posterior/whitener")) {
    posterior.whitener = file.dataset("posterior/whitener").read_matrix();
    posterior.spread = file.dataset("posterior/spread").read_matrix();
    require(posterior.whitener.cols() == r && posterior.spread.cols() == r, file, "posterior");
    return posterior;
  }
  // Format 1 has only K = W'W − D'D.
  const Matrix kernel = dataset_of_shape(file, "posterior/kernel", {r, r}).read_matrix();
  require(kernel.allFinite(), file, "posterior/kernel");
  const auto [values, vectors] = spectrum_of(kernel);
  posterior.whitener = values.cwiseMax(0).cwiseSqrt().asDiagonal() * vectors;
  posterior.spread = (-values).cwiseMax(0).cwiseSqrt().asDiagonal() * vectors;
  return posterior;
}

std::vector<fs::path> read_earlier_inputs(const fs::path& path) {
  const Hdf5File file = Hdf5File::open(path);
  std::vector<fs::path> inputs;
  for (const char* list : {"inputs/path", "import_inputs/path"}) {
    if (!file.has(list)) continue;
    for (const std::string& input : file.dataset(list).read_strings()) inputs.emplace_back(input);
  }
  return inputs;
}

}  // namespace abic::io
