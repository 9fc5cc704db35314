#include "io/store/problem_source.h"

#include <cmath>

#include "abic/core/error.h"
#include "abic/covariance/planned.h"

namespace abic::io {
namespace {

// Reads the values of a source whose shapes are right.
class ProblemReader {
 public:
  ProblemReader(const ProblemSource& source, const covariance::ProblemSize& size)
      : source_(source), shapes_(source.shapes()), size_(size) {}

  Matrix sensitivity() const {
    Matrix rows(size_.experiments + size_.targets, size_.parameters);
    source_.read_numbers("sensitivity", rows.data());
    source_.read_numbers("target_sensitivity", rows.data() + size_.experiments * size_.parameters);
    return rows;
  }

  covariance::Responses responses() const {
    covariance::Responses responses;
    responses.origin = shapes_.origin;
    responses.experiment_names = names("experiment", size_.experiments);
    responses.target_names = names("target", size_.targets);
    responses.experiment_groups = texts("experiment_groups");
    responses.experiment_covariance = source_.read_square("experiment_covariance");
    if (has("method_covariance"))
      responses.method_covariance = source_.read_square("method_covariance");
    if (has("residual")) responses.residual = list("residual");
    if (has("target_calculated")) responses.target_calculated = list("target_calculated");
    responses.target_groups = texts("target_groups");
    responses.target_method_sd = list("target_method_sd");
    responses.experiment_kinds = texts("experiment_kinds");
    responses.target_kinds = texts("target_kinds");
    const std::string folder = "matrices/";
    for (const auto& [path, shape] : shapes_.arrays) {
      if (path.starts_with(folder))
        responses.matrices[path.substr(folder.size())] = source_.read_square(path);
    }
    return responses;
  }

  covariance::ParameterLabels labels() const {
    return {.zaid = whole_numbers("parameters/zaid"),
            .isomer = whole_numbers("parameters/isomer"),
            .mt = whole_numbers("parameters/mt"),
            .group = whole_numbers("parameters/group"),
            .group_boundaries = list("group_boundaries"),
            .names = texts("parameters/name"),
            .is_assumed = whole_numbers("parameters/is_assumed")};
  }

  std::vector<std::string> planned_names() const { return texts("planned_names"); }

 private:
  bool has(const std::string& path) const { return shapes_.arrays.contains(path); }

  // These lists are empty if the array is absent.
  Vector list(const std::string& path) const {
    if (!has(path)) return {};
    Vector values(size_of(shapes_.arrays.at(path)));
    source_.read_numbers(path, values.data());
    return values;
  }

  std::vector<std::string> texts(const std::string& path) const {
    return has(path) ? source_.read_texts(path) : std::vector<std::string>();
  }

  std::vector<std::int64_t> whole_numbers(const std::string& path) const {
    // A double holds every whole number up to here.
    constexpr double LARGEST = 1e15;
    std::vector<std::int64_t> numbers;
    for (const double value : list(path)) {
      if (value != std::floor(value) || std::abs(value) > LARGEST) {
        throw InputError::at(covariance::array_place(shapes_.origin, path),
                             "entry [{}] is {}, not a whole number", numbers.size(), value);
      }
      numbers.push_back(static_cast<std::int64_t>(value));
    }
    return numbers;
  }

  std::vector<std::string> names(const std::string& kind, Index count) const {
    const std::string path = kind + "_names";
    return has(path) ? source_.read_texts(path) : covariance::numbered_names(kind, count);
  }

  const ProblemSource& source_;
  const covariance::ProblemShapes& shapes_;
  covariance::ProblemSize size_;
};

}  // namespace

covariance::Problem read_problem(const ProblemSource& source, const SizeCheck& admit) {
  const covariance::ProblemSize size = covariance::validate(source.shapes());
  if (admit) admit(size);
  const ProblemReader reader(source, size);
  covariance::Problem problem{reader.sensitivity(), source.prior(), reader.responses(),
                              reader.labels()};
  covariance::validate(problem);
  covariance::require_planned(problem.responses, reader.planned_names());
  return problem;
}

covariance::Problem read_problem(covariance::Problem problem, const SizeCheck& admit) {
  const covariance::ProblemSize size = covariance::validate(problem);
  if (admit) admit(size);
  problem.prior = tiled_prior(problem.prior, problem.responses.place_of(PRIOR_PATH));
  return problem;
}

}  // namespace abic::io
