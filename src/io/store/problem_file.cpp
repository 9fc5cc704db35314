#include "abic/io/store/problem_file.h"

#include "abic/core/error.h"
#include "abic/core/large_matrix.h"
#include "abic/core/limits.h"
#include "abic/core/matrix_checks.h"
#include "abic/core/names.h"
#include "abic/covariance/checks.h"

namespace abic::io {
namespace {

void require_within(const Hdf5Dataset& dataset, Index count, const char* what, Index limit) {
  if (count == 0) throw InputError::at(dataset.place(), "has no {}", what);
  if (count < 0 || count > limit) {
    throw InputError::at(dataset.place(), "has {} {}, above the limit of {}", count, what, limit);
  }
}

// Reads the datasets whose shapes follow from that of /sensitivity.
class ProblemReader {
 public:
  explicit ProblemReader(const std::filesystem::path& path) : file_(Hdf5File::open(path)) {}

  covariance::Problem read() {
    covariance::Problem problem;
    problem.sensitivity = read_sensitivity();
    problem.prior = open_prior(file_, parameters_);
    problem.responses = read_responses();
    problem.labels = read_labels();
    return problem;
  }

 private:
  Hdf5Dataset dataset(const std::string& path, const Shape& expected) const {
    Hdf5Dataset found = file_.dataset(path);
    if (found.shape() != expected) {
      throw InputError::at(
          found.place(), "is {}, but {} experiments, {} targets and {} parameters call for {}",
          shape_text(found.shape()), experiments_, targets_, parameters_, shape_text(expected));
    }
    return found;
  }

  Matrix read_sensitivity() {
    const Hdf5Dataset experiments = file_.dataset("sensitivity");
    const Hdf5Dataset targets = file_.dataset("target_sensitivity");
    const Shape shape = experiments.shape(), target_shape = targets.shape();
    if (shape.size() != 2) {
      throw InputError::at(experiments.place(),
                           "is {}, not a matrix with a row for each experiment", shape_text(shape));
    }
    experiments_ = shape[0];
    parameters_ = shape[1];
    // One target may be given as a plain list.
    const bool is_list = target_shape == Shape{parameters_};
    targets_ = is_list || target_shape.empty() ? 1 : target_shape[0];
    require_within(experiments, experiments_, "experiments", limits::EXPERIMENTS);
    require_within(experiments, parameters_, "parameters", limits::PARAMETERS);
    if (!is_list) dataset("target_sensitivity", {targets_, parameters_});
    require_within(targets, targets_, "targets", limits::TARGETS);
    require_within(experiments, (experiments_ + targets_) * parameters_,
                   "entries with the targets'", limits::MATRIX_ENTRIES);

    Matrix rows = large_matrix(experiments_ + targets_, parameters_);
    experiments.read_rows(0, experiments_, rows.data());
    targets.read_rows(0, target_shape[0], &rows(experiments_, 0));
    with_place(experiments.place(), [&] { require_finite(rows.topRows(experiments_)); });
    with_place(targets.place(), [&] { require_finite(rows.bottomRows(targets_)); });
    return rows;
  }

  Matrix covariance(const std::string& path) const {
    const Hdf5Dataset stored = dataset(path, {experiments_, experiments_});
    Matrix values = stored.read_matrix();
    return with_place(stored.place(),
                      [&] { return covariance::checked_covariance(std::move(values)); });
  }

  Vector list(const Hdf5Dataset& stored) const {
    Vector values = stored.read_vector();
    for (Index i = 0; i < values.size(); ++i) {
      if (std::isfinite(values[i])) continue;
      throw InputError::at(stored.place(), "entry [{}] is {}, not a finite number", i,
                           std::isnan(values[i]) ? "NaN" : "infinite");
    }
    return values;
  }

  std::vector<std::string> names(const std::string& path, const char* kind, Index count) const {
    if (!file_.has(path)) return covariance::numbered_names(kind, count);
    const bool is_single = count == 1 && file_.dataset(path).shape().empty();
    const Hdf5Dataset stored = dataset(path, is_single ? Shape{} : Shape{count});
    std::vector<std::string> texts = stored.read_strings();
    with_place(stored.place(), [&] { require_distinct(texts); });
    return texts;
  }

  // h5py turns a name with slashes into groups.
  void read_matrices(const std::string& prefix, covariance::Responses& responses) const {
    for (const std::string& member : file_.group("matrices/" + prefix).members()) {
      const std::string name = prefix + member, path = "matrices/" + name;
      if (file_.has_group(path) && std::ranges::count(prefix, '/') < 8) {
        read_matrices(name + "/", responses);
        continue;
      }
      if (name == "Vm" || name == "Ve" || name == "I") {
        throw InputError::at(file_.dataset(path).place(),
                             "a job means another matrix by this name");
      }
      const Index entries = (std::ssize(responses.matrices) + 1) * experiments_ * experiments_;
      require_within(file_.dataset(path), entries, "entries with the other matrices",
                     limits::MATRIX_ENTRIES);
      responses.matrices.emplace(name, covariance(path));
    }
  }

  covariance::Responses read_responses() const {
    covariance::Responses responses;
    responses.experiment_covariance = covariance("experiment_covariance");
    if (file_.has("method_covariance")) {
      responses.method_covariance = covariance("method_covariance");
    }
    if (file_.has("residual")) responses.residual = list(dataset("residual", {experiments_}));
    responses.experiment_names = names("experiment_names", "experiment", experiments_);
    responses.target_names = names("target_names", "target", targets_);
    if (file_.has("target_calculated")) {
      responses.target_calculated = dataset("target_calculated", {targets_}).read_vector();
    }
    if (file_.has("experiment_groups")) {
      responses.experiment_groups = dataset("experiment_groups", {experiments_}).read_strings();
    }
    if (file_.has("matrices")) read_matrices("", responses);
    return responses;
  }

  std::vector<std::int64_t> label(const std::string& name) const {
    if (!file_.has("parameters/" + name)) return {};
    const Hdf5Dataset stored = dataset("parameters/" + name, {parameters_});
    std::vector<std::int64_t> labels;
    for (const double value : list(stored)) {
      if (value != std::floor(value) || std::abs(value) > 1e15) {
        throw InputError::at(stored.place(), "entry [{}] is {}, not a whole number", labels.size(),
                             value);
      }
      labels.push_back(static_cast<std::int64_t>(value));
    }
    return labels;
  }

  covariance::ParameterLabels read_labels() const {
    covariance::ParameterLabels labels{
        label("zaid"), label("isomer"), label("mt"), label("group"), {}};
    if (file_.has("parameters/name")) {
      labels.names = dataset("parameters/name", {parameters_}).read_strings();
    }
    if (!file_.has("group_boundaries")) return labels;
    const Hdf5Dataset stored = file_.dataset("group_boundaries");
    const Vector& edges = labels.group_boundaries = list(stored);
    if (edges.size() < 2 ||
        std::ranges::adjacent_find(edges, std::greater_equal()) != edges.end()) {
      throw InputError::at(stored.place(), "must be two or more energies that rise");
    }
    for (const std::int64_t group : labels.group) {
      if (group >= 1 && group < edges.size()) continue;
      throw InputError::at(stored.place(), "has the groups 1 to {}, but /parameters/group names {}",
                           edges.size() - 1, group);
    }
    return labels;
  }

  Hdf5File file_;
  Index experiments_ = 0, targets_ = 0, parameters_ = 0;
};

void write_dense_prior(const Hdf5Group& file, const covariance::Problem& problem) {
  const Index size = problem.parameters();
  const Hdf5Dataset dataset = file.create_dataset("prior_covariance", {size, size});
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

}  // namespace

covariance::Problem read_problem(const std::filesystem::path& path) {
  return ProblemReader(path).read();
}

void write_labels(const Hdf5Group& file, const covariance::ParameterLabels& labels) {
  for (const auto& [name, values] : {std::pair("zaid", &labels.zaid),
                                     {"isomer", &labels.isomer},
                                     {"mt", &labels.mt},
                                     {"group", &labels.group}}) {
    if (!values->empty()) file.write(fmt::format("parameters/{}", name), *values);
  }
  if (!labels.names.empty()) file.write("parameters/name", labels.names);
  if (labels.group_boundaries.size() > 0) file.write("group_boundaries", labels.group_boundaries);
}

void write_problem(const Hdf5Group& file, const covariance::Problem& problem, bool dense) {
  const covariance::Responses& responses = problem.responses;
  const Index experiments = responses.experiments();
  file.write("sensitivity", {experiments, problem.parameters()}, problem.sensitivity.data());
  file.write("target_sensitivity", {responses.targets(), problem.parameters()},
             problem.sensitivity.data() + experiments * problem.parameters());
  dense ? write_dense_prior(file, problem) : write_prior(file, *problem.prior);
  file.write("experiment_covariance", responses.experiment_covariance);
  if (responses.method_covariance) file.write("method_covariance", *responses.method_covariance);
  if (responses.residual) file.write("residual", *responses.residual);
  file.write("experiment_names", responses.experiment_names);
  file.write("target_names", responses.target_names);
  if (responses.target_calculated) file.write("target_calculated", *responses.target_calculated);
  if (!responses.experiment_groups.empty()) {
    file.write("experiment_groups", responses.experiment_groups);
  }
  for (const auto& [name, matrix] : responses.matrices) file.write("matrices/" + name, matrix);
  write_labels(file, problem.labels);
}

}  // namespace abic::io
