#include "abic/io/store/problem_file.h"

#include <algorithm>

#include "abic/core/error.h"
#include "abic/covariance/planned.h"
#include "abic/io/base/text_file.h"
#include "abic/io/store/adjusted_file.h"
#include "io/store/problem_source.h"

namespace abic::io {
namespace {

class FileSource : public ProblemSource {
 public:
  explicit FileSource(const std::filesystem::path& path)
      : path_(path), file_(Hdf5File::open(path)), shapes_{{path.string()}, {}, {}} {
    for (const std::string& array : ARRAY_PATHS) note_shape(array);
    if (file_.has("matrices")) note_matrices("matrices");
    if (file_.has_group(PRIOR_PATH)) {
      shapes_.blocks = prior_blocks_in(file_);
    } else {
      note_shape(PRIOR_PATH);
    }
  }

  const Hdf5Group& file() const { return file_; }
  const covariance::ProblemShapes& shapes() const override { return shapes_; }

  void read_numbers(const std::string& path, double* values) const override {
    const Hdf5Dataset dataset = file_.dataset(path);
    const Shape& shape = shapes_.arrays.at(path);
    if (shape.empty()) {
      *values = dataset.read_vector()[0];
    } else {
      dataset.read_rows(0, shape.front(), values);
    }
  }

  BlockDiagonal read_square(const std::string& path) const override {
    const Hdf5Dataset dataset = file_.dataset(path);
    return {dataset.shape().front(), dataset.read_nonzero_tiles()};
  }

  std::vector<std::string> read_texts(const std::string& path) const override {
    return read_utf8(file_.dataset(path));
  }

  std::shared_ptr<const covariance::Prior> prior() const override {
    return prior_in_file(path_, file_, covariance::ordered_blocks(shapes_));
  }

 private:
  void note_shape(const std::string& path) {
    if (file_.has(path)) shapes_.arrays[path] = file_.dataset(path).shape();
  }

  // h5py turns a name with slashes into groups.
  void note_matrices(const std::string& group) {
    // A group that links to itself must not be followed for ever.
    constexpr int DEEPEST = 8;
    for (const std::string& member : file_.group(group).members()) {
      const std::string path = fmt::format("{}/{}", group, member);
      if (file_.has_group(path) && std::ranges::count(group, '/') < DEEPEST) {
        note_matrices(path);
      } else {
        note_shape(path);
      }
    }
  }

  std::filesystem::path path_;
  Hdf5File file_;
  covariance::ProblemShapes shapes_;
};

void write_dense_prior(const Hdf5Group& file, const covariance::Problem& problem) {
  const Index size = problem.parameters();
  const Hdf5Dataset dataset = file.create_dataset("prior_covariance", {size, size});
  // M is written in bands of 32 MB, since the whole may not fit in memory.
  const Index band = std::max<Index>(1, (1 << 22) / size);
  for (Index first = 0; first < size; first += band) {
    Matrix rows = Matrix::Zero(std::min(band, size - first), size);
    const auto paste = [&](Index row, Index column, const auto& values) {
      const Index from = std::max(row, first);
      const Index count = std::min(row + values.rows(), first + rows.rows()) - from;
      if (count <= 0) return;
      rows.block(from - first, column, count, values.cols()) = values.middleRows(from - row, count);
    };
    problem.prior->for_each_block([&](const covariance::PriorBlock& block) {
      paste(block.row, block.column, block.values);
      if (!block.is_diagonal()) paste(block.column, block.row, block.values.transpose());
    });
    dataset.write_rows(first, rows.rows(), rows.data());
  }
}

void write_labels(const Hdf5Group& file, const covariance::ParameterLabels& labels) {
  for (const auto& [name, values] : {std::pair("zaid", &labels.zaid),
                                     {"isomer", &labels.isomer},
                                     {"mt", &labels.mt},
                                     {"group", &labels.group},
                                     {"is_assumed", &labels.is_assumed}}) {
    if (!values->empty()) file.write(fmt::format("parameters/{}", name), *values);
  }
  if (!labels.names.empty()) file.write("parameters/name", labels.names);
  if (labels.group_boundaries.size() > 0) file.write("group_boundaries", labels.group_boundaries);
}

}  // namespace

std::vector<covariance::BlockShape> prior_blocks_in(const Hdf5Group& file) {
  const Hdf5Group group = file.group(PRIOR_PATH);
  std::vector<covariance::BlockShape> blocks;
  for (const std::string& name : group.members()) {
    const Hdf5Dataset dataset = group.dataset(name);
    const auto row = dataset.integer_attribute("row"), column = dataset.integer_attribute("col");
    if (!row || !column) {
      throw InputError::at(dataset.place(), "a block needs the attributes \"row\" and \"col\"");
    }
    blocks.push_back({fmt::format("{}/{}", PRIOR_PATH, name), *row, *column, dataset.shape()});
  }
  if (blocks.empty()) throw InputError::at(group.place(), "has no blocks");
  return blocks;
}

std::vector<std::string> read_utf8(const Hdf5Dataset& dataset) {
  std::vector<std::string> texts = dataset.read_strings();
  for (std::size_t i = 0; i < texts.size(); ++i) {
    if (!first_invalid_byte(texts[i])) continue;
    throw InputError::at(dataset.place(), "entry [{}] is not UTF-8 text", i);
  }
  return texts;
}

covariance::Problem read_problem(const std::filesystem::path& path, const SizeCheck& admit) {
  const FileSource source(path);
  covariance::Problem problem = read_problem(source, admit);
  problem.provenance = read_provenance(source.file());
  return problem;
}

void write_problem(const Hdf5Group& file, const covariance::Problem& problem, bool dense) {
  const covariance::Responses& responses = problem.responses;
  const Index experiments = responses.experiments();
  file.write("sensitivity", {experiments, problem.parameters()}, problem.sensitivity.data());
  file.write("target_sensitivity", {responses.targets(), problem.parameters()},
             problem.sensitivity.data() + experiments * problem.parameters());
  if (dense) {
    write_dense_prior(file, problem);
  } else {
    write_prior(file, *problem.prior);
  }
  file.write("experiment_covariance", responses.experiment_covariance.dense());
  if (responses.method_covariance)
    file.write("method_covariance", responses.method_covariance->dense());
  if (responses.residual) file.write("residual", *responses.residual);
  file.write("experiment_names", responses.experiment_names);
  file.write("target_names", responses.target_names);
  if (responses.target_calculated) file.write("target_calculated", *responses.target_calculated);
  const auto write_if_filled = [&](const std::string& path, const auto& list) {
    if (std::ssize(list) > 0) file.write(path, list);
  };
  write_if_filled("experiment_groups", responses.experiment_groups);
  write_if_filled("planned_names", covariance::planned_names(responses));
  write_if_filled("target_groups", responses.target_groups);
  write_if_filled("target_method_sd", responses.target_method_sd);
  write_if_filled("experiment_kinds", responses.experiment_kinds);
  write_if_filled("target_kinds", responses.target_kinds);
  for (const auto& [name, matrix] : responses.matrices)
    file.write("matrices/" + name, matrix.dense());
  write_labels(file, problem.labels);
  if (problem.provenance) write_library_record(file, problem.provenance->library);
}

}  // namespace abic::io
