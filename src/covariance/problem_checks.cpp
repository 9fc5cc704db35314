#include "abic/covariance/problem_checks.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "abic/core/error.h"
#include "abic/core/limits.h"
#include "abic/core/matrix_checks.h"
#include "abic/core/names.h"
#include "abic/covariance/checks.h"
#include "abic/covariance/planned.h"

namespace abic::covariance {
namespace {

using Shape = std::vector<Index>;

const std::string PRIOR = "prior_covariance";
const std::string MATRICES = "matrices/";

std::string text_of(const Shape& shape) {
  return shape.empty() ? "a single value" : fmt::format("{}", fmt::join(shape, "×"));
}

// Compares the arrays' shapes with those that /sensitivity and /target_sensitivity call for.
class ShapeChecker {
 public:
  explicit ShapeChecker(const ProblemShapes& shapes) : shapes_(shapes) {}

  ProblemSize check_arrays() {
    check_sensitivities();
    required("experiment_covariance");
    check_square("experiment_covariance");
    check_square("method_covariance");
    check_planned();
    check_named_matrices();
    for (const char* path :
         {"residual", "experiment_names", "experiment_groups", "experiment_kinds"}) {
      check_list(path, size_.experiments);
    }
    for (const char* path : {"target_names", "target_calculated", "target_groups",
                             "target_method_sd", "target_kinds"}) {
      check_list(path, size_.targets);
    }
    // The kinds of experiments and targets are only ever compared with each other.
    if (has("experiment_kinds") && size_.targets > 0) required("target_kinds");
    if (has("target_kinds") && size_.experiments > 0) required("experiment_kinds");
    for (const char* label : {"zaid", "isomer", "mt", "group", "name", "is_assumed"}) {
      check_list(fmt::format("parameters/{}", label), size_.parameters);
    }
    check_boundaries();
    return size_;
  }

  void check_prior() const {
    const Shape whole = {size_.parameters, size_.parameters};
    if (shapes_.blocks.empty() && required(PRIOR) != whole) {
      throw InputError::at(place_of(PRIOR), "is {}, but the {} columns of /sensitivity call for {}",
                           text_of(required(PRIOR)), size_.parameters, text_of(whole));
    }
    for (const BlockShape& block : shapes_.blocks) check_block(block);
    const std::vector<BlockShape> blocks = ordered_blocks(shapes_);
    if (blocks.empty()) throw InputError::at(place_of(PRIOR), "has no blocks");
    check_overlaps(blocks);
  }

 private:
  std::string place_of(const std::string& path) const { return array_place(shapes_.origin, path); }
  bool has(const std::string& path) const { return shapes_.arrays.contains(path); }

  const Shape& required(const std::string& path) const {
    if (!has(path)) throw InputError::at(shapes_.origin.place, "/{} is missing", path);
    return shapes_.arrays.at(path);
  }

  void require_within(const std::string& path, Index count, const char* what, Index limit) const {
    if (count < 0 || count > limit) {
      throw InputError::at(place_of(path), "has {} {}, above the limit of {}", count, what, limit);
    }
  }

  void require_shape(const std::string& path, const Shape& expected) const {
    if (required(path) == expected) return;
    throw InputError::at(place_of(path),
                         "is {}, but {} experiments, {} targets and {} parameters call for {}",
                         text_of(required(path)), size_.experiments, size_.targets,
                         size_.parameters, text_of(expected));
  }

  void check_sensitivities() {
    const Shape& experiments = required("sensitivity");
    const Shape& targets = required("target_sensitivity");
    if (experiments.size() != 2) {
      throw InputError::at(place_of("sensitivity"),
                           "is {}, not a matrix with a row for each experiment",
                           text_of(experiments));
    }
    size_.experiments = experiments[0];
    size_.parameters = experiments[1];
    require_within("sensitivity", size_.experiments, "experiments", limits::EXPERIMENTS);
    if (size_.parameters == 0) throw InputError::at(place_of("sensitivity"), "has no parameters");
    require_within("sensitivity", size_.parameters, "parameters", limits::PARAMETERS);
    // One target may be given as a plain list.
    const bool is_list = targets == Shape{size_.parameters};
    size_.targets = targets.size() < 2 ? 1 : targets[0];
    if (!is_list) require_shape("target_sensitivity", {size_.targets, size_.parameters});
    if (size_.experiments == 0 && (size_.targets == 0 || has("residual"))) {
      throw InputError::at(place_of("sensitivity"), "has no experiments");
    }
    require_within("target_sensitivity", size_.targets, "targets", limits::TARGETS);
    require_within("sensitivity", (size_.experiments + size_.targets) * size_.parameters,
                   "entries with the targets'", limits::MATRIX_ENTRIES);
  }

  void check_square(const std::string& path) {
    if (!has(path)) return;
    require_shape(path, {size_.experiments, size_.experiments});
    ++size_.matrices;
  }

  // A list of one may be given as its one value.
  void check_list(const std::string& path, Index length) const {
    if (!has(path) || (length == 1 && required(path).empty())) return;
    require_shape(path, {length});
  }

  void check_planned() const {
    const std::string path = "planned_names";
    if (!has(path) || required(path).empty()) return;
    const Shape& shape = required(path);
    if (shape.size() == 1 && shape[0] >= 0 && shape[0] <= size_.experiments) return;
    throw InputError::at(place_of(path), "is {}, not a list of some of the {} experiments",
                         text_of(shape), size_.experiments);
  }

  void check_named_matrices() {
    Index entries = 0;
    for (const auto& [path, shape] : shapes_.arrays) {
      if (!path.starts_with(MATRICES)) continue;
      const std::string name = path.substr(MATRICES.size());
      if (name == "Vm" || name == "Ve" || name == "I") {
        throw InputError::at(place_of(path), "a job means another matrix by this name");
      }
      check_square(path);
      entries += size_.experiments * size_.experiments;
      require_within(path, entries, "entries with the other matrices", limits::MATRIX_ENTRIES);
    }
  }

  void check_boundaries() const {
    const std::string path = "group_boundaries";
    if (!has(path)) return;
    double energies = 1;
    for (const Index length : required(path)) energies *= std::abs(static_cast<double>(length));
    if (energies > limits::PARAMETERS + 1) {
      throw InputError::at(place_of(path), "is {}, above the limit of {} groups",
                           text_of(required(path)), limits::PARAMETERS);
    }
  }

  void check_block(const BlockShape& block) const {
    const std::string place = place_of(block.path);
    if (block.shape.size() != 2) {
      throw InputError::at(place, "is {}, not a matrix", text_of(block.shape));
    }
    const Index rows = block.shape[0], columns = block.shape[1], n = size_.parameters;
    const auto where = [&] {
      return fmt::format("this {} block at row {}, col {}", text_of(block.shape), block.row,
                         block.column);
    };
    if (std::min({block.row, block.column, rows, columns}) < 0 || block.row > n - rows ||
        block.column > n - columns) {
      throw InputError::at(place,
                           "{} lies outside M, which /sensitivity makes {}; both count from 0",
                           where(), text_of({n, n}));
    }
    const bool is_in_place =
        block.is_diagonal() ? rows == columns : block.row + rows <= block.column;
    if (!is_in_place) {
      throw InputError::at(place, "{} is neither a square on the diagonal nor wholly above it",
                           where());
    }
  }

  // An overlap would count twice. This sweeps down M, so the blocks must be in order of their rows.
  void check_overlaps(const std::vector<BlockShape>& blocks) const {
    // The blocks that may reach down to the present row, by first column. No two share a column.
    std::map<Index, const BlockShape*> open;
    for (const BlockShape& block : blocks) {
      auto other = open.upper_bound(block.column);
      if (other != open.begin()) --other;
      while (other != open.end() && other->first < block.column + block.shape[1]) {
        const BlockShape& earlier = *other->second;
        if (earlier.row + earlier.shape[0] <= block.row) {
          other = open.erase(other);
        } else if (earlier.column + earlier.shape[1] > block.column) {
          throw InputError::at(place_of(block.path), "overlaps /{}", earlier.path);
        } else {
          ++other;
        }
      }
      open.emplace(block.column, &block);
    }
  }

  const ProblemShapes& shapes_;
  ProblemSize size_;
};

// The shapes of all but M.
ProblemShapes array_shapes_of(const Problem& problem) {
  const Responses& responses = problem.responses;
  const ParameterLabels& labels = problem.labels;
  ProblemShapes shapes{responses.origin, {}, {}};
  const auto add_matrix = [&](const std::string& path, const BlockDiagonal& matrix) {
    shapes.arrays[path] = {matrix.size(), matrix.size()};
  };
  const auto add_list = [&](const std::string& path, const auto& list) {
    shapes.arrays[path] = {std::ssize(list)};
  };
  const auto add_if_filled = [&](const std::string& path, const auto& list) {
    if (std::ssize(list) > 0) add_list(path, list);
  };
  // The names say where G ends and g begins.
  const Index experiments = std::min(responses.experiments(), problem.sensitivity.rows());
  shapes.arrays["sensitivity"] = {experiments, problem.parameters()};
  shapes.arrays["target_sensitivity"] = {problem.sensitivity.rows() - experiments,
                                         problem.parameters()};
  add_list("experiment_names", responses.experiment_names);
  add_list("target_names", responses.target_names);
  add_if_filled("experiment_groups", responses.experiment_groups);
  add_if_filled("experiment_kinds", responses.experiment_kinds);
  add_if_filled("target_groups", responses.target_groups);
  add_if_filled("target_method_sd", responses.target_method_sd);
  add_if_filled("target_kinds", responses.target_kinds);
  add_matrix("experiment_covariance", responses.experiment_covariance);
  if (responses.method_covariance) add_matrix("method_covariance", *responses.method_covariance);
  for (const auto& [name, matrix] : responses.matrices) add_matrix(MATRICES + name, matrix);
  if (responses.residual) add_list("residual", *responses.residual);
  if (responses.target_calculated) add_list("target_calculated", *responses.target_calculated);
  add_if_filled("parameters/zaid", labels.zaid);
  add_if_filled("parameters/isomer", labels.isomer);
  add_if_filled("parameters/mt", labels.mt);
  add_if_filled("parameters/group", labels.group);
  add_if_filled("parameters/name", labels.names);
  add_if_filled("parameters/is_assumed", labels.is_assumed);
  add_if_filled("group_boundaries", labels.group_boundaries);
  return shapes;
}

void require_finite_list(const Vector& values) {
  for (Index i = 0; i < values.size(); ++i) {
    if (std::isfinite(values[i])) continue;
    throw InputError("entry [{}] is {}, not a finite number", i,
                     std::isnan(values[i]) ? "NaN" : "infinite");
  }
}

// NaN stands for an sd that is not stated.
void require_sds(const Vector& values) {
  require_finite_list(values.array().isNaN().select(0, values));
  for (Index i = 0; i < values.size(); ++i) {
    if (values[i] < 0)
      throw InputError("entry [{}] is {}, but an sd is not negative", i, values[i]);
  }
}

void require_groups_within_boundaries(const ParameterLabels& labels) {
  const Vector& edges = labels.group_boundaries;
  if (edges.size() == 0) return;
  require_finite_list(edges);
  if (edges.size() < 2 || std::ranges::adjacent_find(edges, std::greater_equal()) != edges.end()) {
    throw InputError("must be two or more energies that rise");
  }
  for (std::size_t j = 0; j < labels.group.size(); ++j) {
    const std::int64_t group = labels.group[j];
    const bool is_assumed = !labels.is_assumed.empty() && labels.is_assumed[j] != 0;
    if (group >= (is_assumed ? 0 : 1) && group < edges.size()) continue;
    throw InputError("has the groups 1 to {}, but /parameters/group names {}", edges.size() - 1,
                     group);
  }
}

}  // namespace

ProblemSize validate(const ProblemShapes& shapes) {
  ShapeChecker checker(shapes);
  const ProblemSize size = checker.check_arrays();
  checker.check_prior();
  return size;
}

ProblemSize validate(Problem& problem) {
  const ProblemSize size = ShapeChecker(array_shapes_of(problem)).check_arrays();
  Responses& responses = problem.responses;
  if (!problem.prior) throw InputError::at(responses.origin.place, "/{} is missing", PRIOR);
  const auto check = [&](const std::string& path, const auto& work) {
    with_place(responses.place_of(path), work);
  };
  const auto check_matrix = [&](const std::string& path, BlockDiagonal& matrix) {
    check(path, [&] { check_covariance(matrix); });
  };
  check("sensitivity",
        [&] { require_finite(problem.sensitivity.topRows(responses.experiments())); });
  check("target_sensitivity",
        [&] { require_finite(problem.sensitivity.bottomRows(responses.targets())); });
  check_matrix("experiment_covariance", responses.experiment_covariance);
  if (responses.method_covariance) {
    check_matrix("method_covariance", *responses.method_covariance);
  }
  for (auto& [name, matrix] : responses.matrices) check_matrix(MATRICES + name, matrix);
  if (responses.residual)
    check("residual", [&] { require_finite_list(known_residual(responses)); });
  if (responses.target_calculated) {
    // NaN stands for a value that is not known.
    const Vector& values = *responses.target_calculated;
    check("target_calculated",
          [&] { require_finite_list(values.array().isNaN().select(0, values)); });
  }
  check("target_method_sd", [&] { require_sds(responses.target_method_sd); });
  check("experiment_names", [&] { require_distinct(responses.experiment_names); });
  check("target_names", [&] { require_distinct(responses.target_names); });
  check("group_boundaries", [&] { require_groups_within_boundaries(problem.labels); });
  return size;
}

std::vector<BlockShape> ordered_blocks(const ProblemShapes& shapes) {
  if (shapes.blocks.empty()) return {{PRIOR, 0, 0, shapes.arrays.at(PRIOR)}};
  std::vector<BlockShape> blocks = shapes.blocks;
  std::erase_if(blocks,
                [](const BlockShape& block) { return std::ranges::count(block.shape, 0) > 0; });
  std::ranges::stable_sort(
      blocks, {}, [](const BlockShape& block) { return std::pair(block.row, block.column); });
  return blocks;
}

}  // namespace abic::covariance
