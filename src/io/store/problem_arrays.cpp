// A problem as a job's table of arrays, under the problem file's names.

#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "abic/core/limits.h"
#include "abic/core/text.h"
#include "io/store/problem_source.h"

namespace abic::io {
namespace {

using SharedArray = std::shared_ptr<const NumberArray>;

SharedArray real_array(const JobValue& value) {
  SharedArray array = value.array();
  if (!array->imaginary.empty()) throw value.error("must hold real numbers");
  return array;
}

bool holds_names(const std::string& path) {
  return path.ends_with("_names") || path.ends_with("_groups") || path.ends_with("_kinds") ||
         path == "parameters/name";
}

bool holds_blocks(const JobValue& prior) {
  return !prior.is_array() && std::ranges::any_of(prior.items(), &JobValue::is_table);
}

// M stays in the job's arrays, which never change, so it takes no memory a second time.
class PriorInArrays : public covariance::Prior {
 public:
  PriorInArrays(const covariance::ProblemShapes& shapes, std::map<std::string, SharedArray> arrays)
      : origin_(shapes.origin),
        blocks_(covariance::ordered_blocks(shapes)),
        arrays_(std::move(arrays)) {}

  void for_each_block(const Visitor& visit) const override {
    for (const covariance::BlockShape& block : blocks_) {
      const Eigen::Map<const Matrix> values(arrays_.at(block.path)->values.data(), block.shape[0],
                                            block.shape[1]);
      for_each_tile({block, covariance::array_place(origin_, block.path), part_reader(values)},
                    visit, checked_);
    }
  }

 private:
  Origin origin_;
  std::vector<covariance::BlockShape> blocks_;
  std::map<std::string, SharedArray> arrays_;
  mutable CheckedTiles checked_;
};

class ArraySource : public ProblemSource {
 public:
  explicit ArraySource(const JobValue& table) : shapes_{{table.place()}, {}, {}} {
    for (const auto& [key, value] : table.entries()) add(key, value);
  }

  const covariance::ProblemShapes& shapes() const override { return shapes_; }

  void read_numbers(const std::string& path, double* values) const override {
    std::ranges::copy(numbers_.at(path)->values, values);
  }

  BlockDiagonal read_square(const std::string& path) const override {
    const NumberArray& array = *numbers_.at(path);
    const Eigen::Map<const Matrix> values(array.values.data(), array.shape[0], array.shape[1]);
    return {values.rows(), nonzero_tiles(values.rows(), values.cols(), part_reader(values))};
  }

  std::vector<std::string> read_texts(const std::string& path) const override {
    std::vector<std::string> texts;
    for (const JobValue& item : names_.at(path).items()) {
      // As in a file, numbers may stand as names.
      texts.push_back(item.is_text() ? item.text() : fmt::format("{}", item.number()));
    }
    return texts;
  }

  std::shared_ptr<const covariance::Prior> prior() const override {
    return std::make_shared<PriorInArrays>(shapes_, prior_arrays_);
  }

 private:
  // A nested table's keys are steps of a path, as a file's groups are.
  void add(const std::string& key, const JobValue& value) {
    const std::string matrices = "matrices/";
    // Keys may be in any letter case, but a matrix's name is the user's own.
    std::string path = lower_case(key);
    if (path.starts_with(matrices)) path = matrices + key.substr(matrices.size());
    const bool is_matrix = path.starts_with(matrices) && path != matrices;

    if (path == PRIOR_PATH) {
      add_prior(value);
    } else if (path == "parameters" || path == "matrices" || (is_matrix && value.is_table())) {
      for (const auto& [inner, member] : value.entries()) {
        add(fmt::format("{}/{}", path, inner), member);
      }
    } else if (is_matrix || std::ranges::count(ARRAY_PATHS, path) > 0) {
      add_array(path, value);
    } else {
      throw InputError::at(value.place(),
                           "unknown key \"{}\"; a problem has {}, {} and matrices/NAME", key,
                           PRIOR_PATH, fmt::join(ARRAY_PATHS, ", "));
    }
  }

  void note_place(const std::string& path, const JobValue& value) {
    if (!shapes_.origin.keys.emplace(path, std::vector{value.place()}).second) {
      throw InputError::at(value.place(), "\"{}\" is given twice", path);
    }
  }

  void add_array(const std::string& path, const JobValue& value) {
    note_place(path, value);
    if (holds_names(path)) {
      names_.emplace(path, value);
      shapes_.arrays[path] = value.is_list() ? Shape{std::ssize(value.items())} : Shape{};
    } else {
      numbers_[path] = real_array(value);
      shapes_.arrays[path] = numbers_[path]->shape;
    }
  }

  // M is one matrix, or a list of blocks, or a table of blocks by any names.
  void add_prior(const JobValue& value) {
    note_place(PRIOR_PATH, value);
    if (value.is_table() && !value.find("values")) {
      for (const auto& [name, block] : value.entries()) add_block(name, block);
      if (shapes_.blocks.empty()) throw value.error("has no blocks");
    } else if (holds_blocks(value)) {
      for (const JobValue& block : value.items()) {
        add_block(std::to_string(shapes_.blocks.size()), block);
      }
    } else {
      prior_arrays_[PRIOR_PATH] = real_array(value);
      shapes_.arrays[PRIOR_PATH] = prior_arrays_[PRIOR_PATH]->shape;
    }
  }

  void add_block(const std::string& name, const JobValue& block) {
    block.allow_keys({"row", "col", "values"});
    const std::string path = fmt::format("{}/{}", PRIOR_PATH, name);
    note_place(path, block);
    prior_arrays_[path] = real_array(block.at("values"));
    shapes_.blocks.push_back({path, block.at("row").integer(0, limits::PARAMETERS),
                              block.at("col").integer(0, limits::PARAMETERS),
                              prior_arrays_[path]->shape});
  }

  covariance::ProblemShapes shapes_;
  std::map<std::string, SharedArray> numbers_, prior_arrays_;
  std::map<std::string, JobValue> names_;
};

}  // namespace

covariance::Problem read_problem(const JobValue& table, const SizeCheck& admit) {
  return read_problem(ArraySource(table), admit);
}

}  // namespace abic::io
